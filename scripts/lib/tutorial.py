"""Follows a page as a reader would, and fails if a command fails or prints something else.

Usage: tutorial.py PAGE FOLDER

A Rust block becomes src/main.rs, and a TOML block is added to wasmify.toml. In a console block, a
line with `$` is a command, and the lines below it are its output, where `…` matches any text.
"""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from manual import BLOCK

TIME_LIMIT = 1200


def run(command: str, expected: str, folder: Path) -> None:
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIME_LIMIT,
    )
    print(done.stdout, end="", flush=True)
    pattern = ".*".join(map(re.escape, re.sub(r"^…\n", "…", expected, flags=re.MULTILINE).split("…")))
    if done.returncode != 0:
        sys.exit(f"`{command}` has failed")
    if expected and not re.fullmatch(pattern, done.stdout, re.DOTALL):
        sys.exit(f"the page says that `{command}` prints:\n{expected}")


def main(page: str, start: str) -> None:
    folder = Path(start)
    with ExitStack() as background:
        for language, text in BLOCK.findall(Path(page).read_text(encoding="utf-8")):
            if language == "rust":
                (folder / "src/main.rs").write_text(text, encoding="utf-8")
            elif language == "toml":
                with (folder / "wasmify.toml").open("a", encoding="utf-8") as settings:
                    settings.write(text)
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, expected = step.split("\n", 1)
                print(f"$ {command}", flush=True)
                if command.startswith("cd "):
                    folder /= command.removeprefix("cd ")
                elif command.endswith(" &"):
                    background.callback(subprocess.Popen(shlex.split(command)[:-1], cwd=folder).kill)
                else:
                    run(command, expected, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
