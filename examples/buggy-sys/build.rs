fn main() {
    println!("cargo::rerun-if-changed=buggy.c");
    // The optimiser would remove some of the bugs.
    cc::Build::new().file("buggy.c").opt_level(0).warnings(false).compile("buggy");
}
