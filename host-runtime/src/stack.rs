//! Room on the native stack. A thread whose own stack is too short for a guest keeps a spare one.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use wasmify_mpk::__private::Stack;

thread_local! {
    /// It is taken out while it is in use.
    static SPARE: Cell<Option<Stack>> = const { Cell::new(None) };
    /// The bounds of the spare stack that the thread has last moved to. `stacker` does not know it.
    static IN_USE: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// An address in the caller's frame.
#[inline(always)]
pub(crate) fn address() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(&marker).addr()
}

#[inline]
pub(crate) fn has(bytes: usize) -> bool {
    match IN_USE.get() {
        (start, end) if (start..end).contains(&address()) => address() - start >= bytes,
        _ => stacker::remaining_stack().is_some_and(|left| left >= bytes),
    }
}

/// Runs `work` on a new stack of `size` bytes, unless this one has `needed` bytes left.
#[inline]
pub(crate) fn ensure<T>(needed: usize, size: usize, work: impl FnOnce() -> T) -> T {
    if has(needed) { work() } else { stacker::grow(size, work) }
}

/// Runs `work` on the thread's spare stack, which is made to have `size` bytes.
pub(crate) fn on_spare<T>(size: usize, work: impl FnOnce() -> T) -> std::io::Result<T> {
    let kept = SPARE.try_with(Cell::take).ok().flatten().filter(|it| it.size() >= size);
    let stack = kept.map_or_else(|| Stack::new(address() / 2, size), Ok)?;
    // A callback may ask `stacker` for room. Below the stack that it knows, it finds none and makes
    // its own. Above, it would find far too much.
    if stack.base().addr() > address() {
        return Ok(stacker::grow(size, work));
    }
    let outer = IN_USE.replace((stack.base().addr(), stack.base().addr() + stack.size()));
    // SAFETY: the stack is aligned to a page, nothing else uses it, and no panic unwinds out of it.
    let outcome = unsafe {
        psm::on_stack(stack.base(), stack.size(), || catch_unwind(AssertUnwindSafe(work)))
    };
    IN_USE.set(outer);
    _ = SPARE.try_with(|spare| spare.set(Some(stack)));
    Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
}
