//! Bindings as bindgen writes them on x86-64 Linux, for a crate to check in. They spell `size_t`
//! and `long` as 64-bit numbers, and assert each layout.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

pub type size_t = u64;
pub type ssize_t = i64;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct extent {
    pub width: size_t,
    pub height: size_t,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union payload {
    pub number: ssize_t,
    pub pointer: *mut c_void,
    _bindgen_union_align: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct picture {
    pub kind: c_char,
    pub name: *const c_char,
    pub depth: c_int,
    pub strides: [ssize_t; 2],
    pub extent: extent,
    pub payload: payload,
    pub flags: u16,
}

const _: () = {
    ["Size of extent"][size_of::<extent>() - 16usize];
    ["Offset of field: extent::height"][offset_of!(extent, height) - 8usize];
    ["Size of payload"][size_of::<payload>() - 8usize];
    ["Size of picture"][size_of::<picture>() - 72usize];
    ["Alignment of picture"][align_of::<picture>() - 8usize];
    ["Offset of field: picture::name"][offset_of!(picture, name) - 8usize];
    ["Offset of field: picture::depth"][offset_of!(picture, depth) - 16usize];
    ["Offset of field: picture::strides"][offset_of!(picture, strides) - 24usize];
    ["Offset of field: picture::flags"][offset_of!(picture, flags) - 64usize];
};

unsafe extern "C" {
    pub static mut layouts_largest: size_t;

    pub fn layouts_area(of: *const extent) -> size_t;
    pub fn layouts_grow(from: extent, by: ssize_t) -> extent;
    pub fn layouts_describe(pictures: *const picture, index: size_t) -> *const c_char;
    pub fn layouts_example() -> picture;
    pub fn layouts_measure(size: *mut size_t);
}
