fn main() {
    println!("{}", "cargo:rerun-if-changed=compiled");
    println!(
        "cargo:rustc-link-search=native={}/{}", env!("CARGO_MANIFEST_DIR"),
        "compiled/x86_64-linux"
    );
}
