unsafe extern "C" {
    pub fn is_sandboxed() -> i32;
}
