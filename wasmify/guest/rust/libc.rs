//! The guest's side of the package `wasmify:guest`, without wit-bindgen, which is slow to build.

unsafe extern "C" {
    pub safe fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    fn realloc(block: *mut u8, size: usize) -> *mut u8;
    pub fn free(block: *mut u8);
    safe fn __errno_location() -> *mut i32;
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
