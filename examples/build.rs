//! Makes the shared library that the example `vault` loads.

fn main() {
    let library = format!("{}/libstatus.so", std::env::var("OUT_DIR").expect("cargo sets it"));
    let mut compiler = cc::Build::new().get_compiler().to_command();
    let status = compiler.args(["-shared", "vendor/status.c", "-o", &library]).status();
    assert!(status.is_ok_and(|status| status.success()), "cannot compile vendor/status.c");
    println!("cargo::rerun-if-changed=vendor/status.c");
    println!("cargo::rustc-env=STATUS_LIBRARY={library}");
}
