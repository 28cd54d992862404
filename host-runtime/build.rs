//! Decides which back ends exist here, and tells the tool where the sources are.

use std::env;

fn main() {
    let is = |name, value| env::var(name).is_ok_and(|found| found == value);
    let is_x86_64_linux = is("CARGO_CFG_TARGET_ARCH", "x86_64")
        && is("CARGO_CFG_TARGET_OS", "linux")
        && is("CARGO_CFG_TARGET_POINTER_WIDTH", "64");
    // The copy in a project that is only for native code has the feature `cranelift`, and no Wasmtime.
    let has_wasmtime = is("CARGO_FEATURE_CRANELIFT", "1") && is("CARGO_FEATURE_WASMTIME", "1");
    for (name, holds) in [
        ("native", is("CARGO_FEATURE_NATIVE", "1") && is_x86_64_linux),
        ("cranelift", has_wasmtime),
        ("compiler", has_wasmtime && (is("CARGO_FEATURE_COMPILER", "1") || !is_x86_64_linux)),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }

    // The tool embeds these crates' sources, wherever cargo has put them. The absolute path makes
    // cargo run this again for a checkout that has moved, or that shares its target folder.
    let root = env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::rerun-if-changed={root}/build.rs");
    println!("cargo::metadata=root={root}");
    for (name, root) in env::vars() {
        if let Some(part) = name.strip_prefix("DEP_WASMIFY_").filter(|key| key.ends_with("_ROOT")) {
            println!("cargo::metadata={part}={root}");
        }
    }
}
