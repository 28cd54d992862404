"""Prints the time and the memory of a usual piece of work, and of one that is ten times as large.

Usage: growth.py WASMIFY PROGRAM FOLDER
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

SECONDS = 900
MEMORY_KIB = 8 << 20
CALLS = 5


class Cost(NamedTuple):
    seconds: float
    mib: float


def run(*command: str, folder: str = ".") -> tuple[str, Cost]:
    """The CPU time is that of all of the command's processes, and the memory that of the largest."""
    limits = f'ulimit -t {SECONDS} && ulimit -d {MEMORY_KIB} && exec "$@"'
    child = subprocess.Popen(
        ["sh", "-c", limits, "sh", *command], cwd=folder, stdout=subprocess.PIPE, text=True
    )
    assert child.stdout
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return output, Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def declarations(count: int) -> tuple[str, str]:
    types = "".join(f"typedef struct {{ int a; char *b; }} t{n};\n" for n in range(count))
    heads = [f"int f{n}(const t{n} *it, int x)" for n in range(count)]
    bodies = (f"{head} {{ return it->a + x * {n}; }}\n" for n, head in enumerate(heads))
    return types + ";\n".join(heads) + ";\n", "".join(bodies)


def code(kib: int) -> tuple[str, str]:
    """Each function comes to about one KiB."""

    def function(n: int) -> str:
        step = "if (p[x & 63] & {0}) x = x * {1} + p[{2}]; else p[x >> 26] ^= x + {1};"
        steps = "".join(step.format(1 << k, 2 * (n * 16 + k) + 4097, k) for k in range(14))
        return f"static unsigned g{n}(unsigned *p, unsigned x) {{ {steps} return x; }}\n"

    table = ", ".join(f"g{n}" for n in range(kib))
    head = "unsigned pick(unsigned n, unsigned *p)"
    pick = f"static unsigned (*all[])(unsigned *, unsigned) = {{{table}}};\n"
    return f"{head};\n", "".join(map(function, range(kib))) + f"{pick}{head} {{ return all[n](p, n); }}\n"


def nesting(levels: int) -> tuple[str, str]:
    types = "".join(f"struct s{n + 1} {{ struct s{n} inner; int a; }};\n" for n in range(levels))
    head = f"int outermost(struct s{levels} it)"
    return f"struct s0 {{ int a; }};\n{types}{head};\n", f"{head} {{ return it.a; }}\n"


def build(wasmify: str, parent: str, source: Callable[[int], tuple[str, str]], backend: str, size: int) -> Cost:
    header, body = source(size)
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        library = Path(folder, "made")
        library.mkdir()
        (library / "made.h").write_text(header + "const char *folder(void);\n")
        # The folder's name keeps every cache from knowing the module.
        unique = f'const char *folder(void) {{ return "{Path(folder).name}"; }}\n'
        (library / "made.c").write_text(f'#include "made.h"\n{body}{unique}')
        cost = run(wasmify, "build", "./made", "--backend", backend, folder=folder)[1]
        module = Path(folder, "sandboxes/made/module.wasm")
        print(f"The module has {module.stat().st_size >> 10} KiB", file=sys.stderr)
        return cost


def call(program: str, kind: str, count: int) -> Cost:
    runs = (run(program, kind, str(count)) for _ in range(CALLS))
    return min(Cost(float(output), cost.mib) for output, cost in runs)


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def main(wasmify: str, program: str, folder: str) -> None:
    built, called = partial(build, wasmify, folder), partial(call, program)
    built(declarations, "cranelift", 1)
    rows: list[tuple[str, int, Callable[[int], Cost]]] = [
        ("build: functions, each with a struct", 300, partial(built, declarations, "cranelift")),
        ("build: levels of structs", 15, partial(built, nesting, "cranelift")),
        ("build: KiB of code, Cranelift", 300, partial(built, code, "cranelift")),
        ("build: KiB of code, native", 300, partial(built, code, "native")),
        ("call: strings in a WIT list", 100_000, partial(called, "wit")),
        ("call: strings in a Rust `Vec`", 100_000, partial(called, "rust")),
        ("call: bytes of output", 8 << 20, partial(called, "bytes")),
        ("call: lines on standard error", 30_000, partial(called, "stderr")),
        ("patched: zstd frames in one input", 100_000, partial(called, "frames")),
        ("patched: zlib streams, one after another", 100_000, partial(called, "streams")),
        ("patched: zlib handles, all open at once", 10_000, partial(called, "handles")),
    ]
    print("| growth | usual size | time | at ten times | memory | at ten times |\n|---|--:|--:|--:|--:|--:|")
    for name, size, measure in rows:
        usual, large = measure(size), measure(10 * size)
        time = f"{duration(usual.seconds)} | {large.seconds / usual.seconds:.1f}x"
        print(f"| {name} | {size:,} | {time} | {usual.mib:.0f} MiB | {large.mib / usual.mib:.1f}x |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
