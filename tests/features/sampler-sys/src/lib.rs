//! Declarations for `sampler.c`.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};

pub const BAD_INPUT: c_int = -1;
pub const NO_ROOM: c_int = BAD_INPUT * 2;
pub const HALF: f64 = 0.5;
pub const GREETING: &CStr = c"hello \"you\"";
pub const FAVOURITE: colour = colour::Blue;

/// A comment that tries to end itself: */ fn injected() {} /*
/// ```
/// panic!("and to be a doctest")
/// ```
#[repr(C)]
#[derive(Clone, Copy)]
pub struct point {
    pub x: i16,
    pub y: f64,
}

#[repr(C)]
pub struct meters(pub f32);

#[repr(C)]
pub union number {
    pub bits: u32,
    pub real: f32,
    pub text: *const c_char,
}

#[repr(C, packed)]
pub struct wire {
    pub tag: u8,
    pub value: u32,
}

#[repr(C)]
pub enum colour {
    Red = 1,
    Blue = -2,
}

#[repr(C)]
pub struct shape {
    pub colour: colour,
    pub filled: bool,
    pub corners: [point; 2],
    pub area: c_long,
    pub next: *mut shape,
}

#[repr(C)]
pub struct blob {
    pub len: u32,
    pub data: [u16; 0],
}

pub type getter = Option<extern "C" fn(c_char) -> c_int>;

#[repr(C)]
pub struct hooks {
    pub get: getter,
}

#[repr(C)]
pub struct counter {
    name: *const c_char,
    pub error: *const c_char,
}

/// Named as something that generated code uses.
pub type Result = c_int;

unsafe extern "C" {
    pub static mut calls: i32;
    pub static primes: [u8; 4];

    pub fn point_scale(p: point, by: c_int) -> point;
    pub fn meters_double(m: meters) -> meters;
    pub fn number_negate(n: number) -> number;
    pub fn wire_value(w: *const wire) -> u32;
    pub fn shape_measure(s: *mut shape);
    pub fn point_flip(p: &mut point);
    pub fn colour_of(value: c_int) -> colour;
    pub fn widen(c: c_char) -> Result;
    pub fn r#match(r#type: c_int, self_: c_int) -> c_int;
    pub fn MATCH() -> c_int;
    pub fn blob_new(len: u32) -> *mut blob;
    pub fn read_state() -> c_int;
    pub fn fail_with(code: c_int) -> c_int;

    pub fn total(kinds: *const c_char, ...) -> f64;
    #[rustfmt::skip]
    pub fn many(
        a: u8,
        b: i64,
        c: i16,
        d: f64,
        e: c_int,
        f: c_int,
        g: c_int,
        h: c_int,
        i: c_int,
        j: c_int,
        k: c_int,
        l: c_int,
        m: c_int,
        n: c_int,
        o: c_int,
        p: bool,
        q: *const c_int,
    ) -> i64;
    pub fn scaler() -> extern "C" fn(point, c_int) -> point;
    pub fn run_hook(hooks: *const hooks) -> c_int;
    pub fn recurse(depth: c_int) -> c_int;
    pub fn call_rust(code: c_int);

    pub fn repeat(
        src: *const c_char,
        src_len: c_int,
        dst: *mut c_char,
        dst_len: c_int,
        times: c_int,
    ) -> c_int;
    pub fn claim(dst: *mut c_void, len: usize, count: c_int) -> c_int;
    pub fn sum_rows(cells: *const i32, rows: c_int) -> c_int;
    pub fn live_blocks() -> c_int;
    pub fn release(block: *mut c_void);
    pub fn shout(text: *const c_char) -> *mut c_char;
    pub fn iota(len: c_int, claimed: c_uint) -> *mut u16;
    pub fn length_or(text: *const c_char, fallback: c_int) -> c_int;
    pub fn divide(a: c_int, b: c_int, remainder: *mut c_int) -> c_int;
    pub fn each(
        values: *const i32,
        count: usize,
        visit: extern "C" fn(*mut c_void, *const i32) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    pub fn freed_names() -> *const c_char;
    pub fn counter_new(parent: *const counter, name: *const c_char) -> *mut counter;
    pub fn counter_watch(counter: *mut counter, watcher: Option<extern "C" fn(c_int)>);
    pub fn counter_add(counter: *mut counter, amount: c_int) -> c_int;
    pub fn counter_free(counter: *mut counter);
}

#[unsafe(no_mangle)]
extern "C" fn rust_panics(code: c_int) {
    panic!("the code is {code}");
}
