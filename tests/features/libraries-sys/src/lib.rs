//! Each check returns 0, or the line of `c/` that failed.

mod exchange;

unsafe extern "C" {
    pub fn check_heap_churn() -> i32;
    pub fn check_heap_reuse() -> i32;
    pub fn check_heap_exhaustion() -> i32;
    pub fn check_memory_functions() -> i32;
    pub fn check_long_double() -> i32;
    pub fn check_longjmp() -> i32;
    pub fn check_posix() -> i32;
    pub fn check_exceptions() -> i32;
    pub fn check_standard_library() -> i32;
    pub fn draw() -> u64;
    pub fn join_in_rust(loan: u64, owned: u64) -> u64;
    pub fn turn_in_c(loan: u64) -> u64;
    pub fn store(into: *mut i32, value: i32);
    pub fn widths(narrow: usize, wide: u32) -> i32;
    pub fn bump(count: *mut isize, by: isize);
    pub fn throw_uncaught() -> i32;
}
