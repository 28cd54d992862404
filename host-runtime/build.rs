//! Cargo accepts `links`, which keeps a second runtime out of a program, only with a build script.

fn main() {
    // The tool embeds this crate's sources, wherever cargo has put them. The absolute path makes
    // cargo run this again for a checkout that has moved, or that shares its target folder.
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::rerun-if-changed={root}/build.rs");
    println!("cargo::metadata=root={root}");
}
