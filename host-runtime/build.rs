//! Cargo accepts `links`, which keeps a second runtime out of a program, only with a build script.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The tool embeds this crate's sources, wherever cargo has put them.
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::metadata=root={root}");
}
