//! The C library's environment and standard output, as sandboxed Rust has them.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

const UNBUFFERED: c_int = 2;

unsafe extern "C" {
    static stdout: *mut c_void;
    fn setvbuf(file: *mut c_void, buffer: *mut c_char, mode: c_int, size: usize) -> c_int;
    fn __wasilibc_get_environ() -> *const *const c_char;
}

#[link(wasm_import_module = "wasmify:guest/environment")]
unsafe extern "C" {
    fn variable(name: *const u8, len: usize, into: *mut u8, room: usize) -> isize;
}

/// A variable that the guest has set itself, or else the host's present value of a granted one.
#[unsafe(no_mangle)]
unsafe extern "C" fn getenv(name: *const c_char) -> *const u8 {
    /// C may keep the pointer to a value.
    static mut VALUES: BTreeSet<Vec<u8>> = BTreeSet::new();

    let (name, own) = (CStr::from_ptr(name).to_bytes(), __wasilibc_get_environ());
    let own = (0..).map(|at| *own.add(at)).take_while(|entry| !entry.is_null());
    let value_in = |entry| CStr::from_ptr(entry).to_bytes().strip_prefix(name)?.strip_prefix(b"=");
    if let Some(value) = own.filter_map(value_in).next() {
        return value.as_ptr();
    }
    let mut value = Vec::new();
    loop {
        match usize::try_from(variable(name.as_ptr(), name.len(), value.as_mut_ptr(), value.len()))
        {
            Err(_) => return null_mut(),
            Ok(len) if len == value.len() => break,
            Ok(len) => value.resize(len, 0),
        }
    }
    value.push(0);
    VALUES.insert(value.clone());
    VALUES.get(&value).map_or(null_mut(), |kept| kept.as_ptr())
}

/// A guest never exits, so nothing would empty a buffer. The host has one.
extern "C" fn unbuffer() {
    unsafe { setvbuf(stdout, null_mut(), UNBUFFERED, 0) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = unbuffer;
