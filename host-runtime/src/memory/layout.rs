//! Where things lie among a guest's addresses.
//!
//! ```text
//! 0            ORIGIN                                                  4 GiB
//! | no memory  | the C stack, growing down | data | the heap, growing up ... |
//! ```
//!
//! A guest's pointers have 64 bits, and all of its memory lies below 4 GiB.

/// The address of the first byte of memory. An access below it is a fault, which catches null
/// pointers and overflows of the C stack.
pub const ORIGIN: u32 = 16 << 20;

/// The size of the C stack, unless a recipe gives another. Up to this much of a stack is not counted
/// against the memory limit.
pub const USUAL_STACK: u32 = 8 << 20;

/// The highest memory limit. It leaves addresses free at the top, where an access below the origin
/// wraps around to.
pub(crate) const MAX_LIMIT: usize = (u32::MAX - (64 << 20) + 1) as usize;

const _: () = assert!(ORIGIN + USUAL_STACK + MAX_LIMIT as u32 <= super::ptr::NEGATIVE);

/// How far into memory an address is. One below the origin gives an offset beyond any memory.
#[inline]
pub(crate) fn offset_of(address: u64) -> usize {
    usize::try_from(address.wrapping_sub(ORIGIN.into())).unwrap_or(usize::MAX)
}

/// The address of a byte of memory.
#[inline]
pub(crate) fn address_of(offset: usize) -> u64 {
    u64::from(ORIGIN) + offset as u64
}

/// Memory grows in steps of this size.
pub(crate) const WASM_PAGE: usize = 1 << 16;
