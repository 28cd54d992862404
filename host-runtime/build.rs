//! Decides whether the native back end exists here, and tells the tool where the sources are.

use std::env;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(native)");
    let is = |name, value| env::var(name).is_ok_and(|found| found == value);
    if is("CARGO_FEATURE_NATIVE", "1")
        && is("CARGO_CFG_TARGET_ARCH", "x86_64")
        && is("CARGO_CFG_TARGET_OS", "linux")
        && is("CARGO_CFG_TARGET_POINTER_WIDTH", "64")
    {
        println!("cargo::rustc-cfg=native");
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
