fn main() {
    println!("cargo::rerun-if-changed=bugs.c");
    let mut build = cc::Build::new();
    build.file("bugs.c").warnings(false).flag("-w").flag("-U_FORTIFY_SOURCE").compile("bugs");
}
