"""Prints the reports of several benchmark programs as one.

Usage: reports.py FILE...
"""

import json
import sys
from pathlib import Path


def join(reports: list[str]) -> str:
    if not reports[0].startswith("{"):
        # Each starts with the same line about the machine.
        return reports[0] + "".join(report.partition("\n")[2] for report in reports[1:])
    whole, *others = map(json.loads, reports)
    for other in others:
        whole["rows"] += other["rows"]
        whole["bytes"] |= other["bytes"]
    return json.dumps(whole, indent=2) + "\n"


if __name__ == "__main__":
    sys.stdout.write(join([Path(file).read_text() for file in sys.argv[1:]]))
