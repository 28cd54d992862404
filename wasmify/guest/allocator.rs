//! C's allocator, which Rust's `System` allocator and the host's buffers use as well.

use core::arch::wasm32::{memory_grow, memory_size};
use core::cell::Cell;
use core::ffi::c_int;
use core::ptr::null_mut;

use dlmalloc::{Allocator, Dlmalloc};

// Only sandboxed Rust unwinds.
#[cfg(panic = "unwind")]
use crate::heap;

const PAGE: usize = 1 << 16;
/// What C needs, and what dlmalloc gives.
const ALIGN: usize = 16;
/// The word before a chunk's data, which holds its size and three flag bits.
const HEADER: usize = 8;
/// The address space of a native process.
const MOST: usize = 1 << 47;
const EINVAL: c_int = 28;
const ENOMEM: c_int = 48;

unsafe extern "C" {
    static __heap_base: u8;
    static __heap_end: u8;
    safe fn __errno_location() -> *mut c_int;
}

struct Pages {
    /// Where the last segment ends, or 0. dlmalloc has never touched what lies beyond it.
    end: Cell<usize>,
}

// SAFETY: segments never overlap, and each lies in memory that nothing else has claimed.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let pages = memory_size::<0>();
        let top = pages * PAGE;
        // The first segment takes what the linker has left of the last page.
        let is_first = self.end.get() == 0 && top == &raw const __heap_end as usize;
        let start =
            if is_first { (&raw const __heap_base as usize).next_multiple_of(ALIGN) } else { top };
        match start.checked_add(size).and_then(|end| end.checked_next_multiple_of(PAGE)) {
            Some(end) if memory_grow::<0>(end / PAGE - pages) != usize::MAX => {
                self.end.set(end);
                (start as *mut u8, end - start, 0)
            }
            _ => (null_mut(), 0, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

static mut HEAP: Dlmalloc<Pages> = Dlmalloc::new_with_allocator(Pages { end: Cell::new(0) });

fn with_heap<T>(action: impl FnOnce(&mut Dlmalloc<Pages>) -> T) -> T {
    let heap = &raw mut HEAP;
    // SAFETY: a guest has one thread, and no action comes back here.
    action(unsafe { &mut *heap })
}

/// Asks dlmalloc for a block. One that no machine could give fails at once, as it does natively:
/// libraries probe with such sizes, and growing towards one would be a fault.
fn request(size: usize, ask: impl FnOnce(&mut Dlmalloc<Pages>, usize) -> *mut u8) -> *mut u8 {
    let block = if size < MOST { with_heap(|heap| ask(heap, size)) } else { null_mut() };
    if block.is_null() {
        // SAFETY: libc returns the address of its `errno`.
        unsafe { *__errno_location() = ENOMEM };
    }
    block
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> *mut u8 {
    #[cfg(panic = "unwind")]
    if let Some(block) = heap::take(size) {
        return block;
    }
    // SAFETY: any size is allowed.
    request(size, |heap, size| unsafe { heap.c_malloc(size) })
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> *mut u8 {
    let size = count.saturating_mul(size);
    request(size, |heap, size| {
        let untouched = heap.allocator().end.get();
        // SAFETY: any size is allowed, and the block has at least `size` bytes.
        unsafe {
            let block = heap.c_malloc(size);
            if !block.is_null() {
                // New pages are zero already, and stay out of the host's memory until written.
                block.write_bytes(0, size.min(untouched.saturating_sub(block as usize)));
            }
            block
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut u8, size: usize) -> *mut u8 {
    #[cfg(panic = "unwind")]
    // SAFETY: the caller passes null or a live block, which is read before it is freed.
    let old = unsafe {
        let old = malloc_usable_size(block);
        if let Some(new) = (0 < old && old < size).then(|| heap::take(size)).flatten() {
            new.copy_from_nonoverlapping(block, old);
            free(block);
            return new;
        }
        old
    };
    // SAFETY: the caller passes null or a live block.
    let new = request(size, |heap, size| unsafe { heap.c_realloc(block, size) });
    #[cfg(panic = "unwind")]
    if !new.is_null() && new != block {
        // SAFETY: dlmalloc has moved the contents to a block that does not overlap this one.
        unsafe { heap::release(block, old) };
    }
    new
}

#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(block: *mut u8, count: usize, size: usize) -> *mut u8 {
    // SAFETY: the caller passes null or a live block.
    unsafe { realloc(block, count.saturating_mul(size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut u8) {
    #[cfg(panic = "unwind")]
    // SAFETY: the caller passes null or a live block.
    match unsafe { malloc_usable_size(block) } {
        0 => return,
        size if unsafe { heap::keep(block, size) } => return,
        size => unsafe { heap::release(block, size) },
    }
    // SAFETY: the caller passes null or a live block.
    with_heap(|heap| unsafe { heap.c_free(block) });
}

#[unsafe(no_mangle)]
extern "C" fn memalign(align: usize, size: usize) -> *mut u8 {
    match align.checked_next_power_of_two() {
        Some(..=ALIGN) => malloc(size),
        // SAFETY: the alignment is a power of two.
        Some(align) => request(size, |heap, size| unsafe { heap.c_memalign(align, size) }),
        None => null_mut(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(align: usize, size: usize) -> *mut u8 {
    memalign(align, size)
}

#[unsafe(no_mangle)]
extern "C" fn valloc(size: usize) -> *mut u8 {
    memalign(PAGE, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut u8, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return EINVAL;
    }
    let block = memalign(align, size);
    if block.is_null() {
        return ENOMEM;
    }
    // SAFETY: the caller passes a place for the result.
    unsafe { out.write(block) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: *mut u8) -> usize {
    if block.is_null() {
        return 0;
    }
    // SAFETY: the caller passes a live block, and its header lies just before it.
    (unsafe { block.sub(HEADER).cast::<usize>().read() } & !7) - HEADER
}
