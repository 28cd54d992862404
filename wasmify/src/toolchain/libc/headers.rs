//! Copies wasi-libc's headers, with the integer types that glibc has on x86-64.
//!
//! Equal widths are not enough. C++ overloads on `long` and `long long`, and bindings that were
//! generated on a host have its `struct tm` and its `uint_fast32_t`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::cache;
use crate::source::tree;
use crate::toolchain::install::zig::Zig;

/// A header, a text that it has, and what takes that text's place everywhere in it.
const EDITS: &[(&str, &str, &str)] = &[
    ("__struct_tm.h", "int __tm_gmtoff;", "long __tm_gmtoff;"),
    ("__struct_tm.h", "int __tm_nsec;", ""),
    ("bits/alltypes.h", "_Int64 long long", "_Int64 long"),
    ("bits/alltypes.h", "_Reg long long", "_Reg long"),
    ("bits/posix.h", "ILP32_OFFBIG", "LP64_OFF64"),
    ("bits/stdint.h", "int16_t int_", "int64_t int_"),
    ("bits/stdint.h", "int16_t uint_", "int64_t uint_"),
    ("bits/stdint.h", "int32_t int_", "int64_t int_"),
    ("bits/stdint.h", "int32_t uint_", "int64_t uint_"),
    ("bits/stdint.h", "INT16_M", "INT64_M"),
    ("bits/stdint.h", "INT32_M", "INT64_M"),
    ("inttypes.h", "FAST16 \"", "FAST16 \"l"),
    ("inttypes.h", "FAST32 \"", "FAST32 \"l"),
    ("time.h", "ifdef __wasilibc_unmodified_upstream /* WASI has no timezone tables */", "if 1"),
    ("wasi/api.h", "__wasm32__", "__wasm64__"),
    // These assert the sizes of wasm32. The runtime reads the structs as they are in wasm64.
    ("wasi/api.h", "_Static_assert", "// _Static_assert"),
];

/// How the names start of the headers that each define one type, such as `off_t`.
const ONE_TYPE: &str = "__typedef_";

pub fn write(zig: &Zig, into: &Path) -> Result<()> {
    let from = zig.lib().join("libc/include/wasm-wasi-musl");
    for file in tree::files(&from) {
        let (name, mut text) = (file.strip_prefix(&from)?, fs::read_to_string(&file)?);
        for (header, old, new) in EDITS.iter().filter(|(header, ..)| name == Path::new(header)) {
            ensure!(text.contains(old), "zig's {header} lacks `{old}`");
            text = text.replace(old, new);
        }
        if name.to_string_lossy().starts_with(ONE_TYPE) {
            text = text.replace("long long", "long");
        }
        cache::put(&into.join(name), text)?;
    }
    Ok(())
}
