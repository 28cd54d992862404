"""Usage: released_runtime.py REPOSITORY COMMIT FOLDER

Completes the `.runtime` of a project in tests/releases with the files that the tool copied from a
commit unchanged. The folder's record has the digest of each, so the result is what the tool wrote.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

# The crates that a copy has in folders of their own, and that lie elsewhere in the repository.
MOVED = {"mpk": "mpk-accel", "sfi-runtime": "sfi-native/runtime"}


def main(repository: str, commit: str, folder: str) -> None:
    record = json.loads(Path(folder, "wasmify.json").read_text())
    for name, digest in record["files"].items():
        path = Path(folder, name)
        if not path.exists():
            first, _, rest = name.partition("/")
            source = f"{MOVED[first]}/{rest}" if first in MOVED else f"host-runtime/{name}"
            if path.name.startswith("LICENSE-"):
                # Each crate has a link to this file.
                source = path.name
            show = ["git", "-C", repository, "show", f"{commit}:{source}"]
            shown = subprocess.run(show, stdout=subprocess.PIPE, check=False)
            if shown.returncode != 0:
                sys.exit(f"this test needs commit {commit}; run `git fetch --unshallow`")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(shown.stdout)
        if hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            sys.exit(f"{path} is not as the tool of {commit} wrote it")


if __name__ == "__main__":
    main(*sys.argv[1:])
