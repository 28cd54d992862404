//! Gives the pages that a guest has freed back to the system.

#![allow(unsafe_code)]

use crate::memory::WASM_PAGE;
use crate::{Context, Result, wasi};

/// The import, which takes an address and a length. Those bytes may have any value afterwards.
pub(super) fn discard(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let &[address, len] = args else { return Ok(0) };
    let Ok(bytes) = cx.view_at_mut(address, wasi::length(len)) else { return Ok(0) };
    // No host has larger pages than WebAssembly.
    let start = bytes.as_ptr().align_offset(WASM_PAGE).min(bytes.len());
    let len = (bytes.len() - start) / WASM_PAGE * WASM_PAGE;
    #[cfg(target_os = "linux")]
    // SAFETY: these are whole pages of the guest's private memory, for which any bytes are valid.
    unsafe {
        libc::madvise(bytes[start..].as_mut_ptr().cast(), len, libc::MADV_DONTNEED);
    }
    Ok(len as u64)
}
