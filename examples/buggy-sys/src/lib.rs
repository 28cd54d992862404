//! Declarations for `buggy.c`.

use std::ffi::c_int;

unsafe extern "C" {
    pub fn heap_overflow(len: c_int);
    pub fn use_after_free();
    pub fn wild_write(address: u64);
    pub fn stack_smash(len: c_int);
    pub fn endless_loop();
    pub fn endless_allocation();
    pub fn add(a: c_int, b: c_int) -> c_int;
}
