fn main() {
    println!("cargo::rerun-if-changed=sampler.c");
    cc::Build::new().file("sampler.c").compile("sampler");
}
