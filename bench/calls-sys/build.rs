fn main() {
    println!("cargo::rerun-if-changed=calls.c");
    cc::Build::new().file("calls.c").compile("calls");
}
