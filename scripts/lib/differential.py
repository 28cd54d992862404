"""Compares each patched crate with its original, call by call. scripts/test-differential runs this."""

import argparse
import os
import shutil
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).parents[2]
PROJECT = ROOT / "tests/patch/differential"
TIME_LIMIT = 3600
# How many calls before a difference are shown with it.
SHOWN = 6


def run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr, timeout=TIME_LIMIT)


def record(folder: Path, feature: str, name: str, options: argparse.Namespace) -> subprocess.Popen[bytes]:
    """Builds the project, and starts the program that writes its calls to the file `name`."""
    run(folder, "cargo", "build", "--quiet", "--features", feature)
    program = shutil.copy(Path(os.environ["CARGO_TARGET_DIR"], "debug/differential"), folder / f"run-{name}")
    limits = f'ulimit -t {TIME_LIMIT} && exec "$@" >{name}'
    return subprocess.Popen(["sh", "-c", limits, "sh", program, str(options.seed), str(options.calls)], cwd=folder)


def compare(krate: str, version: str, entry: dict[str, Any], options: argparse.Namespace) -> bool:
    folder, feature = options.folder, entry["drives"]
    if options.oldest:
        feature = entry.get("drives-oldest", feature)
    # The runtime stays, so that cargo compiles it once.
    for old in [*folder.glob("sandboxes/patched/[!.]*"), folder / "src"]:
        shutil.rmtree(old, ignore_errors=True)
    shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "Cargo.lock", folder)
    features = entry.get("features", "")
    run(folder, "cargo", "add", "--quiet", f"{krate}@={version}", "--rename=sys", f"--features={features}")
    runs = [record(folder, feature, "original", options)]
    run(folder, "cargo", "clippy", "--quiet", "--features", feature, "--", "-D", "warnings")
    run(folder, options.wasmify, "patch", krate, "--no-verify", "--backend", options.backend)
    runs.append(record(folder, feature, "patched", options))
    statuses = [it.wait(TIME_LIMIT) for it in runs]
    with (folder / "original").open() as original, (folder / "patched").open() as patched:
        before: list[str] = []
        for number, (theirs, ours) in enumerate(zip_longest(original, patched, fillvalue="(nothing)\n"), 1):
            if theirs != ours:
                print(f"{krate} {version} differs at call {number}:\n{''.join(before)}- {theirs}+ {ours}")
                return False
            before = [*before[1 - SHOWN :], f"  {theirs}"]
    print(f"{krate} {version}: {number} calls agree" if statuses == [0, 0] else f"{krate} has crashed")
    return statuses == [0, 0]


def main() -> None:
    crates = tomllib.loads((PROJECT / "crates.toml").read_text())
    parser = argparse.ArgumentParser(prog="scripts/test-differential", description=__doc__)
    parser.add_argument("wasmify", help=argparse.SUPPRESS)
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--backend", default="native")
    parser.add_argument("--oldest", action="store_true", help="the oldest versions, and not the newest")
    parser.add_argument("crates", nargs="*", help="the default is all")
    options = parser.parse_intermixed_args()
    end = 0 if options.oldest else -1
    outcomes = [compare(it, crates[it]["versions"][end], crates[it], options) for it in options.crates or crates]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
