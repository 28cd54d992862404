//! The guest's side of the package `wasmify:guest`, without wit-bindgen, which is slow to build.

unsafe extern "C" {
    pub safe fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    fn realloc(block: *mut u8, size: usize) -> *mut u8;
    pub fn free(block: *mut u8);
    safe fn __errno_location() -> *mut i32;
}

#[link(wasm_import_module = "wasmify:guest/host")]
unsafe extern "C" {
    fn panicked(message: *const u8, len: usize);
}

#[unsafe(export_name = "wasmify:guest/libc#allocate")]
extern "C" fn allocate(size: usize, align: usize) -> *mut u8 {
    aligned_alloc(align, size.max(1))
}

#[unsafe(export_name = "wasmify:guest/libc#resize")]
unsafe extern "C" fn resize(block: *mut u8, size: usize) -> *mut u8 {
    realloc(block, size.max(1))
}

#[unsafe(export_name = "wasmify:guest/libc#release")]
unsafe extern "C" fn release(block: *mut u8) {
    free(block);
}

#[unsafe(export_name = "wasmify:guest/libc#errno-address")]
extern "C" fn errno_address() -> *mut i32 {
    __errno_location()
}

extern "C" fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let mut message = panic.payload_as_str().unwrap_or("no message").to_owned();
        // The host keeps only the start of a long message, and the location is to be in that.
        message.truncate(message.floor_char_boundary(350));
        if let Some(at) = panic.location() {
            // The copy of a file that holds one block of it has a number after its name.
            let file = at.file().split_once(".rs#").map(|(stem, _)| format!("{stem}.rs"));
            let file = file.as_deref().unwrap_or(at.file());
            message += &format!(", at {file}:{}:{}", at.line(), at.column());
        }
        unsafe { panicked(message.as_ptr(), message.len()) }
    }));
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = report_panics;
