"""Builds a module with wasm2c and Segue, as a shared library for the benchmarks.

    wasm2c.py WABT_PREFIX ZIG SIMDE_PARENT MODULE LIBRARY

The library has `peer_start`, `peer_memory` and `peer_functions`; bench/src/peers/wasm2c.rs loads it.
"""

import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# The settings that wasm2c's documentation gives for speed, at the CPU level that ours runs at.
FLAGS = [
    "-target", "x86_64-linux-gnu", "-mcpu=x86_64_v3+fsgsbase", "-O2", "-DNDEBUG", "-w", "-g0",
    "-fno-optimize-sibling-calls", "-fomit-frame-pointer", "-fno-sanitize=undefined",
    "-fno-stack-protector", "-fno-stack-check", "-fvisibility=hidden", "-shared", "-fPIC",
    "-DWASM_RT_ALLOW_SEGUE=1", "-DWASM_RT_USE_MMAP=1", "-DWASM_RT_MEMCHECK_GUARD_PAGES=1",
    # Its handlers would replace those of the other variants, and nothing here traps.
    "-DWASM_RT_SKIP_SIGNAL_RECOVERY=1", "-DWASM_RT_NONCONFORMING_UNCHECKED_STACK_EXHAUSTION=1",
]
RUNTIME = ["wasm-rt-impl.c", "wasm-rt-mem-impl.c", "wasm-rt-exceptions-impl.c"]
DECLARATION = re.compile(r"/\* (import|export): .*?'([^']*)' \*/\n(\w+) (\w+)\((.*)\);")
# wasm2c lacks wide arithmetic. The codecs have a few such instructions, in the C library and in no
# hot loop, and these functions take their place.
WIDE = """
(func $i64.add128 (param $a i64) (param $a_high i64) (param $b i64) (param $b_high i64) (result i64 i64)
  (local.tee $a (i64.add (local.get $a) (local.get $b)))
  (i64.add (i64.add (local.get $a_high) (local.get $b_high))
           (i64.extend_i32_u (i64.lt_u (local.get $a) (local.get $b)))))
(func $low (param i64) (result i64) (i64.and (local.get 0) (i64.const 0xffffffff)))
(func $high (param i64) (result i64) (i64.shr_u (local.get 0) (i64.const 32)))
(func $i64.mul_wide_u (param $a i64) (param $b i64) (result i64 i64) (local $one i64) (local $two i64)
  (local.set $one (i64.add (i64.mul (call $high (local.get $a)) (call $low (local.get $b)))
                           (call $high (i64.mul (call $low (local.get $a)) (call $low (local.get $b))))))
  (local.set $two (i64.add (i64.mul (call $low (local.get $a)) (call $high (local.get $b)))
                           (call $low (local.get $one))))
  (i64.mul (local.get $a) (local.get $b))
  (i64.add (i64.mul (call $high (local.get $a)) (call $high (local.get $b)))
           (i64.add (call $high (local.get $one)) (call $high (local.get $two)))))
"""


def without_wide_arithmetic(wabt: Path, module: Path, output: Path) -> None:
    features = ["--enable-exceptions", "--enable-wide-arithmetic"]
    to_text = [str(wabt / "bin/wasm2wat"), *features, "--no-debug-names", str(module)]
    text = subprocess.check_output(to_text, text=True).rstrip().removesuffix(")")
    text = re.sub(r"^ *(i64\.add128|i64\.mul_wide_u)\b", r"call $\1", text, flags=re.MULTILINE)
    to_binary = [str(wabt / "bin/wat2wasm"), "--enable-exceptions", "-", "-o", str(output)]
    subprocess.run(to_binary, input=f"{text}{WIDE})", text=True, check=True)


def glue(header: str) -> str:
    """Imports that abort, and a table of the exports with one signature."""
    lines = ['#include <stdlib.h>\n#include "guest.h"\n#define PUBLIC __attribute__((visibility("default")))']
    lines.append("static w2c_guest guest;")
    table: list[str] = []
    for kind, name, result, symbol, params in DECLARATION.findall(header):
        types = params.split(", ")
        if kind == "import":
            named = ", ".join(f"{ty} p{index}" for index, ty in enumerate(types))
            lines.append(f"{result} {symbol}({named}) {{ abort(); }}")
            continue
        args = "".join(f", *(const {ty} *)&args[{index}]" for index, ty in enumerate(types[1:]))
        call = f"{symbol}(&guest{args})" + (", 0" if result == "void" else "")
        lines.append(f"static u64 call{len(table)}(const u64 *args) {{ return {call}; }}")
        table.append(f'{{"{name.split("#")[-1]}", call{len(table)}}}')
    providers = ", NULL" * len(re.findall(r"^struct w2c_\w+;", header, re.MULTILINE))
    lines += [
        f"PUBLIC void peer_start(void) {{ wasm_rt_init(); wasm2c_guest_instantiate(&guest{providers}); }}",
        "PUBLIC u8 *peer_memory(u64 *len) { *len = guest.w2c_memory.size; return guest.w2c_memory.data; }",
        f"PUBLIC const struct {{ const char *name; void *call; }} peer_functions[] = {{{', '.join(table)}, {{0}}}};",
    ]
    return "\n".join(lines)


def main() -> None:
    wabt, zig, simde, module, library = map(Path, sys.argv[1:])
    stamp = library.with_suffix(".stamp")
    digest = hashlib.sha256(module.read_bytes() + Path(__file__).read_bytes()).hexdigest()
    if library.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    with tempfile.TemporaryDirectory() as scratch:
        code, header, own = (Path(scratch, name) for name in ["guest.c", "guest.h", "glue.c"])
        plain = Path(scratch, "guest.wasm")
        without_wide_arithmetic(wabt, module, plain)
        translate = [wabt / "bin/wasm2c", "--enable-exceptions", "-n", "guest", plain, "-o", code]
        subprocess.run([str(part) for part in translate], check=True)
        own.write_text(glue(header.read_text()))
        sources = [code, own, *(wabt / "share/wabt/wasm2c" / name for name in RUNTIME)]
        build = [zig, "cc", *FLAGS, f"-I{wabt}/include", f"-I{simde}", *sources, "-o", library]
        subprocess.run([str(part) for part in build], check=True)
    stamp.write_text(digest)


if __name__ == "__main__":
    main()
