//! What one instance may use.

use std::time::Duration;

use crate::memory::{MAX_LIMIT, USUAL_STACK};

/// The limits of one instance.
///
/// ```
/// # use {std::time::Duration, wasmify_runtime::Limits};
/// let limits = Limits::new().memory(64 << 20).deadline(Duration::from_millis(200));
/// ```
#[derive(Clone, Debug)]
pub struct Limits {
    pub(crate) memory: usize,
    pub(crate) stack: usize,
    pub(crate) deadline: Option<Duration>,
}

const STACK_STEP: usize = 64 << 10;
const MAX_STACK: usize = 256 << 20;

impl Limits {
    /// 256 MiB of memory, 512 KiB of stack and no deadline.
    pub const fn new() -> Self {
        Self { memory: 256 << 20, stack: 512 << 10, deadline: None }
    }

    /// The most memory, in bytes, up to 4 GiB less 64 MiB. Buffers, the library's data and
    /// heap, its tables, exceptions and callbacks all count. The first 8 MiB of its C stack do not.
    #[must_use]
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes.min(MAX_LIMIT);
        self
    }

    /// The most native stack for the guest's calls, in bytes, rounded up to a multiple of 64 KiB
    /// and at most 256 MiB. On a thread with too little left, calls run on a stack of their own.
    #[must_use]
    pub fn stack(mut self, bytes: usize) -> Self {
        self.stack = bytes.clamp(1, MAX_STACK).next_multiple_of(STACK_STEP);
        self
    }

    /// The longest that one call may take, its callbacks included. The guest is stopped a
    /// millisecond or two later, but a callback is never interrupted.
    ///
    /// It holds for each C function. A method that also allocates, or asks the library for a
    /// size, makes a few such calls.
    ///
    /// On Cranelift, a sandbox with a deadline runs code that checks the time in every loop. On
    /// the native back end the code is the same with and without.
    #[must_use]
    pub fn deadline(mut self, per_call: Duration) -> Self {
        self.deadline = Some(per_call);
        self
    }

    /// The largest size of an instance's memory: the limit, and the C stack that the limit does not
    /// count.
    pub(crate) fn largest_memory(&self) -> usize {
        self.memory + USUAL_STACK as usize
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new()
    }
}
