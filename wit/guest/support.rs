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
    fn allocate(size: u32, align: u32) -> u32 {
        aligned_alloc(align as usize, size.max(1) as usize) as u32
    }

    fn resize(block: u32, size: u32) -> u32 {
        unsafe { realloc(block as *mut u8, size.max(1) as usize) as u32 }
    }

    fn release(block: u32) {
        unsafe { free(block as *mut u8) }
    }

    fn errno_address() -> u32 {
        __errno_location() as u32
    }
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
