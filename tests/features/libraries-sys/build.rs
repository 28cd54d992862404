fn main() {
    println!("cargo::rerun-if-changed=c");
    cc::Build::new().files(["c/exchange.c", "c/heap.c", "c/libc.c"]).compile("checks");
    cc::Build::new().cpp(true).file("c/exceptions.cpp").compile("exceptions");
}
