pub fn is_sandboxed() -> bool {
    cfg!(target_family = "wasm")
}
