"""Puts the manual's code blocks into a project, and fails if a Rust block has no place there.

Usage: manual.py PROJECT PAGE...

A comment `MANUAL docs/api.md rust 2` stands for that page's second Rust block.
"""

import re
import sys
from collections import Counter
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PLACE = re.compile(r"^ *(?://|#) MANUAL (.*)\n", re.MULTILINE)


def read(pages: list[str]) -> dict[str, str]:
    blocks = {}
    for page in pages:
        seen: Counter[str] = Counter()
        for language, code in BLOCK.findall(Path(page).read_text(encoding="utf-8")):
            seen[language] += 1
            blocks[f"{page} {language} {seen[language]}"] = code
    return blocks


def main(project: str, *pages: str) -> None:
    blocks, placed = read(list(pages)), set()
    for file in filter(Path.is_file, Path(project).rglob("*")):
        if "sandboxes" in file.relative_to(project).parts:
            continue
        text = file.read_text(encoding="utf-8")
        names = set(PLACE.findall(text))
        if missing := names - blocks.keys():
            sys.exit(f"{file} asks for blocks that the manual lacks: {sorted(missing)}")
        if names:
            file.write_text(PLACE.sub(lambda place: blocks[place[1]], text), encoding="utf-8")
        placed |= names
    if left := sorted(name for name in blocks.keys() - placed if " rust " in name):
        sys.exit(f"tests/manual/project has no place for {left}")


if __name__ == "__main__":
    main(*sys.argv[1:])
