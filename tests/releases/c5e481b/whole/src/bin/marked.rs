fn main() {
    println!("{}", is_sandboxed());
}

#[wasmify_runtime::sandbox]
fn is_sandboxed() -> bool {
    cfg!(target_family = "wasm")
}
