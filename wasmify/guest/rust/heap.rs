//! What the allocator of sandboxed Rust has beyond C's: a cache of small blocks, since Rust makes many,
//! and a way to give the pages of large ones back to the system.

use std::ptr::null_mut;

/// The sizes of cached blocks go up in steps of this many bytes. dlmalloc's hold 8 bytes less.
const STEP: usize = 16;
const SIZES: usize = 66;
/// The most blocks of one size in the cache.
const DEPTH: u8 = 16;

/// A page that is given back costs a fault when it is used again. So, as in glibc, the least size that
/// is given back rises to those which the program has been seen to use, up to the second of these.
const LARGE: [usize; 2] = [256 << 10, 32 << 20];
/// Within one call, it rises after this many blocks.
const PATIENCE: u32 = 8;
/// The bytes at each end of a free block in which dlmalloc keeps its lists.
const LINKS: usize = 64;

#[link(wasm_import_module = "wasmify:guest/memory")]
unsafe extern "C" {
    fn discard(start: *mut u8, len: usize);
}

/// For each size, a list that is linked through the blocks, and its length.
static mut CACHED: [*mut u8; SIZES] = [null_mut(); SIZES];
static mut COUNTS: [u8; SIZES] = [0; SIZES];

static mut LEAST: usize = LARGE[0];
/// The next value of `LEAST`, and the blocks that have been given back since it last rose.
static mut NEXT: (usize, u32) = (LARGE[0], 0);

/// A cached block with room for this many bytes.
#[inline(always)]
pub fn take(size: usize) -> Option<*mut u8> {
    let class = size.checked_add(8 + STEP - 1)? / STEP;
    unsafe {
        let first = CACHED.get_mut(class.max(2)).filter(|it| !it.is_null())?;
        COUNTS[class.max(2)] -= 1;
        Some(std::mem::replace(first, first.cast::<*mut u8>().read()))
    }
}

/// Says whether the cache has taken a block that is freed, which has room for `size` bytes.
#[inline(always)]
pub unsafe fn keep(block: *mut u8, size: usize) -> bool {
    let class = (size + 8) / STEP;
    let has_room = class < SIZES && COUNTS[class] < DEPTH;
    if has_room {
        block.cast::<*mut u8>().write(std::mem::replace(&mut CACHED[class], block));
        COUNTS[class] += 1;
    }
    has_room
}

/// Gives back the pages of a block that is free or about to be, if it is large.
#[inline(always)]
pub unsafe fn release(block: *mut u8, size: usize) {
    #[cold]
    unsafe fn give_back(block: *mut u8, size: usize) {
        discard(block.add(LINKS), size - 2 * LINKS);
        NEXT = (NEXT.0.max(size + 1).min(LARGE[1]), NEXT.1 + 1);
        if NEXT.1 >= PATIENCE {
            begin_call();
        }
    }

    if size >= LEAST {
        give_back(block, size);
    }
}

#[inline(always)]
pub fn begin_call() {
    unsafe { (LEAST, NEXT.1) = (NEXT.0, 0) };
}
