"""Runs a wrapper's published tests against its patched -sys crate. scripts/test-patch calls this.

The table of each wrapper's shims is left in the work folder, as NAME.shims.rs.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import tomllib

SUITES = Path(__file__).parents[2] / "tests/patch/suites.toml"
TIME_LIMIT = 1800
RESULT = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED)$")
BINARY = re.compile(r"^\s+(?:Running (?:unittests )?(\S+)|(Doc-tests))")

Suite = dict[str, Any]


def run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr, timeout=TIME_LIMIT)


def fetch(name: str, suite: Suite, into: Path) -> None:
    """Has cargo download the crate, and copies it to be a workspace of its own."""
    probe, version = into.with_name(f"{name}-probe"), suite["version"]
    (probe / "src").mkdir(parents=True, exist_ok=True)
    (probe / "src/lib.rs").touch()
    (probe / "Cargo.toml").write_text(
        '[package]\nname = "probe"\nedition = "2024"\n[workspace]\n'
        f'[dependencies]\n{name} = {{ version = "={version}", default-features = false }}\n'
    )
    query = ["cargo", "metadata", "--format-version=1", "--filter-platform=host-tuple"]
    packages = json.loads(subprocess.check_output(query, cwd=probe))["packages"]
    manifest = next(Path(it["manifest_path"]) for it in packages if it["name"] == name)
    shutil.rmtree(into, ignore_errors=True)
    shutil.copytree(manifest.parent, into)
    text = (into / "Cargo.toml").read_text()
    for table in (f"[dev-dependencies.{it}]\n" for it in suite.get("bare", [])):
        text = text.replace(table, f"{table}default-features = false\n")
    for feature in suite.get("without", []):
        text = text.replace(f'"{feature}",', "")
    if feature := suite.get("unstable"):
        library = into / "src/lib.rs"
        library.write_text(f"#![cfg_attr(test, feature({feature}))]{library.read_text()}")
    for file in suite.get("left-out-files", {}):
        (into / file).write_text("")
    # The first resolver turns on the features of every target, and so Cranelift.
    (into / "Cargo.toml").write_text(f'{text}\n[workspace]\nresolver = "2"\n')
    (into / "Cargo.lock").unlink(missing_ok=True)
    run(into, "cargo", "generate-lockfile", "--quiet")


def supply(folder: Path, suite: Suite) -> None:
    """Makes stand-ins for the data files that the tests include and the package leaves out."""
    for name, source in suite.get("stand-ins", {}).items():
        data = (folder / source).read_bytes()
        if name.endswith(".zst"):
            # A frame with a window of 128 KiB, whose only block is stored as it is.
            data = b"\x28\xb5\x2f\xfd\x00\x38" + (len(data) << 3 | 1).to_bytes(3, "little") + data
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def test(folder: Path, suite: Suite, thorough: bool) -> tuple[set[str], set[str]]:
    """The tests that pass, and those that fail."""
    outcomes: dict[str, set[str]] = {"ok": set(), "FAILED": set()}
    # Examples are no tests, and a plain `cargo test` would compile them.
    for targets in ["--tests", "--doc"] if thorough else ["--tests"]:
        command = ["cargo", "test", "--no-fail-fast", *suite.get("cargo", []), targets]
        done = subprocess.run(
            command,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | ({"RUSTC_BOOTSTRAP": folder.name} if "unstable" in suite else {}),
            timeout=TIME_LIMIT,
        )
        binary, started, ended = "", 0, 0
        for line in done.stdout.splitlines():
            if found := BINARY.match(line):
                binary, started = found[1] or found[2], started + 1
                ended += binary in suite.get("without-harness", [])
            elif found := RESULT.match(line):
                outcomes[found[2]].add(f"{binary} {found[1]}")
            ended += line.startswith("test result: ")
        with (folder / "test.log").open("a") as log:
            log.write(done.stdout)
        if started == 0 or ended < started:
            sys.exit(f"{done.stdout}\n{' '.join(command)} did not get to its end in {folder}")
    return outcomes["ok"], outcomes["FAILED"]


def check(name: str, suite: Suite, options: argparse.Namespace) -> str:
    folder = options.folder / name
    fetch(name, suite, folder)
    supply(folder, suite)
    files = [folder / "Cargo.toml", folder / "Cargo.lock"]
    before = [file.read_bytes() for file in files]
    features = suite.get("cargo", [])
    run(folder, options.wasmify, "patch", suite["patch"], "--backend=native", "--no-verify", *features)
    run(folder, options.wasmify, "check", "--no-verify")
    [shims] = (folder / "sandboxes/patched" / suite["patch"]).rglob("__wasmify.rs")
    shutil.copy(shims, options.folder / f"{name}.shims.rs")
    passed, failed = test(folder, suite, options.thorough)
    broken, left_out = set(suite.get("broken", [])), set(suite.get("left-out", {}))
    if failed != broken | left_out or not passed:
        changed = "\n".join(sorted(failed ^ (broken | left_out)))
        sys.exit(f"{name}: not as {SUITES.name} has them (see {folder}/test.log):\n{changed}")

    run(folder, options.wasmify, "patch", "--undo", suite["patch"])
    if before != [file.read_bytes() for file in files] or (folder / "sandboxes").exists():
        sys.exit(f"{name}: --undo has not restored {folder}")
    if options.thorough:
        natively, _ = test(folder, suite, options.thorough)
        if natively != passed | left_out:
            changed = "\n".join(sorted(natively ^ (passed | left_out)))
            sys.exit(f"{name}: these differ without the patch:\n{changed}")
    return f"| {name} {suite['version']} | {len(passed)} | {len(broken)} | {len(left_out)} |"


def main() -> None:
    suites = tomllib.loads(SUITES.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thorough", action="store_true", help="with doctests, and unpatched too")
    parser.add_argument("wasmify")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=list(suites))
    options = parser.parse_args()
    print("| Wrapper | Pass | Fail unpatched too | Left out |\n|---|---|---|---|")
    for name in options.names:
        print(check(name, suites[name], options), flush=True)


if __name__ == "__main__":
    main()
