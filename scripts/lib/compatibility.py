"""Prints how much of each generated registry crate is bound, and fails if that is too little."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

LEAST_PERCENT = 95
HEADER = [
    "| Crate | Version | Declared | Undefined | Bound | Share | With a method | Test |",
    "|---|---|--:|--:|--:|--:|--:|---|",
]


def inspect(wasmify: str, sandbox: Path) -> Any:
    return json.loads(subprocess.check_output([wasmify, "inspect", sandbox, "--json"]))


def rewrite(page: Path, table: str) -> None:
    """Replaces the page's table that starts with our header."""
    before, found, rest = page.read_text(encoding="utf-8").partition(HEADER[0])
    if not found:
        sys.exit(f"{page} has no table that starts with {HEADER[0]}")
    after = rest.partition("\n\n")[2]
    page.write_text(f"{before}{table}\n\n{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, help="the page whose table to rewrite")
    parser.add_argument("wasmify")
    parser.add_argument("sandboxes", nargs="+", type=Path, help="generated crates under tests/")
    args = parser.parse_args()

    rows, failures = [], []
    for sandbox in args.sandboxes:
        report = inspect(args.wasmify, sandbox)
        source, functions = report["source"], report["functions"]
        # The repository's own fixtures declare functions that cannot be bound, on purpose.
        if source["origin"] != "registry":
            continue
        defined = [function for function in functions if function["reason"] != "undefined"]
        bound = sum(function["bound"] for function in defined)
        methods = sum(bool(function.get("method")) for function in defined)
        percent = 100 * bound / max(len(defined), 1)
        project = sandbox.parent.parent.as_posix()
        cells = [source["name"], source["version"], len(functions), len(functions) - len(defined)]
        cells += [bound, f"{percent:.1f}%", methods, f"[{project}](../{project})"]
        rows.append(f"| {' | '.join(map(str, cells))} |")
        if percent < LEAST_PERCENT:
            failures.append(
                f"{source['name']} binds {percent:.1f}% of its functions, which is under "
                f"{LEAST_PERCENT}%: see `wasmify inspect {sandbox}`"
            )

    table = "\n".join(HEADER + sorted(rows))
    print(table)
    if failures:
        sys.exit("\n".join(failures))
    if args.page:
        rewrite(args.page, table)


main()
