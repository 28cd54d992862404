//! Cargo accepts `links`, which keeps a second runtime out of a program, only with a build script.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
