//! The guest's side of the package `wasmify:guest`.

use crate::Guest;
use crate::bindings::{exports, wasmify};

unsafe extern "C" {
    safe fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    fn realloc(block: *mut u8, size: usize) -> *mut u8;
    fn free(block: *mut u8);
    safe fn __errno_location() -> *mut i32;
}

impl exports::wasmify::guest::libc::Guest for Guest {
    fn allocate(size: u64, align: u64) -> u64 {
        aligned_alloc(align as usize, size.max(1) as usize) as u64
    }

    fn resize(block: u64, size: u64) -> u64 {
        unsafe { realloc(block as *mut u8, size.max(1) as usize) as u64 }
    }

    fn release(block: u64) {
        unsafe { free(block as *mut u8) }
    }

    fn errno_address() -> u64 {
        __errno_location() as u64
    }
}

/// wit-bindgen refers to this, and has it in an object for wasm32 that the linker cannot take. The
/// host allocates through `allocate`, so nothing calls it and the rewriter drops it.
#[unsafe(no_mangle)]
extern "C" fn cabi_realloc(_: *mut u8, _: usize, _: usize, _: usize) -> *mut u8 {
    std::process::abort()
}

extern "C" fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        match panic.location() {
            Some(location) => wasmify::guest::host::panicked(&format!("{message}, at {location}")),
            None => wasmify::guest::host::panicked(message),
        }
    }));
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = report_panics;
