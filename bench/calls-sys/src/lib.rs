//! Declarations for `calls.c`.

use std::ffi::c_int;

unsafe extern "C" {
    pub safe fn empty();
    pub fn ends(data: *const u8, len: usize) -> c_int;
    pub safe fn call_back(function: extern "C" fn(c_int) -> c_int, times: c_int) -> c_int;
}
