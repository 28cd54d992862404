//! Declarations for the files of `c/`.

#![allow(non_camel_case_types)]

mod layouts;

use std::ffi::{c_char, c_int, c_long, c_ulong, c_void};

pub use layouts::*;

pub type long_fn = Option<unsafe extern "C" fn(c_int, c_long, usize) -> c_long>;
pub type size_fn = Option<unsafe extern "C" fn(c_ulong) -> usize>;
pub type pointer_fn = Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>;

unsafe extern "C" {
    pub fn words_millis(seconds: i32) -> i64;
    pub fn words_image_bytes(width: u32, height: u32) -> u64;
    pub fn words_hash(text: *const c_char) -> u64;
    pub fn words_parse(text: *const c_char) -> i64;
    pub fn words_parse_unsigned(text: *const c_char) -> u64;
    pub fn words_round(value: f64) -> i64;
    pub fn words_limits() -> *const c_char;
    pub fn words_scale(value: c_long, by: c_ulong, plus: usize) -> c_long;
    pub fn words_sum(count: c_int, ...) -> c_long;
    pub fn words_format(format: *const c_char, ...) -> *const c_char;
    pub fn words_call_long(function: long_fn, value: i64) -> i64;
    pub fn words_call_size(function: size_fn, value: u64) -> u64;
    pub fn words_negator() -> long_fn;

    pub fn pointers_from_bits(bits: u64) -> *mut c_void;
    pub fn pointers_to_bits(pointer: *mut c_void) -> u64;
    pub fn pointers_stored_bits(pointer: *const *mut c_void) -> u64;
    pub fn pointers_variadic_bits(skipped: c_int, ...) -> u64;
    pub fn pointers_call(function: pointer_fn, bits: u64) -> u64;
    pub fn pointers_failed() -> *mut c_void;
    pub fn pointers_is_failed(pointer: *mut c_void) -> bool;
    pub fn pointers_is_transient(destructor: pointer_fn) -> bool;

    pub fn products_rounded(a: u64, b: u64) -> u64;
    pub fn products_overflows(a: c_long, b: c_long) -> bool;

    pub fn time_localtime(when: i64) -> *const c_char;
    pub fn time_localtime_r(when: i64) -> *const c_char;
    pub fn time_strftime(when: i64) -> *const c_char;
    pub fn time_ctime(when: i64) -> *const c_char;
    pub fn time_offset(when: i64) -> i64;
    pub fn time_mktime(year: c_int, month: c_int, minutes: c_int, is_dst: c_int) -> *const c_char;
    pub fn time_tzset() -> *const c_char;
}
