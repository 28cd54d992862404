fn main() {
    println!("cargo::rerun-if-changed=c");
    let files = ["c/layouts.c", "c/pointers.c", "c/products.c", "c/time.c", "c/words.c"];
    cc::Build::new().files(files).compile("answers");
}
