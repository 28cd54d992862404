"""Prints the name and a digest of each item in a generated Rust file, for the snapshots in tests/api.

The code itself is too long to review, and carries the library's own comments. A digest that changes
names the function to look at.
"""

import hashlib
import re
import sys
from pathlib import Path

# The generated code is formatted, so an item or a method starts a line, indented at most once.
ITEM = re.compile(r"^(?:    )?(?:pub )?(?:unsafe )?(?:fn|static|const|struct|macro_rules!) (\w+)")


def main() -> None:
    items = [("(imports)", hashlib.sha256())]
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        if found := ITEM.match(line):
            items.append((found[1], hashlib.sha256()))
        if not line.lstrip().startswith("//"):
            items[-1][1].update(line.strip().encode())
    for name, digest in items:
        print(name, digest.hexdigest()[:12])


main()
