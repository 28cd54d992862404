//! What a family keeps for a struct that the caller reads.

use super::{Budget, Copy, Stable};
use crate::Buffer;
use crate::drop_in::family::table::Layout;
use crate::drop_in::table::Kept;

/// For a member that is a struct.
pub struct Body {
    pub layout: &'static Layout,
    /// The host's copy, unless the struct is the caller's own.
    pub block: Option<Stable>,
    pub mirror: Mirror,
    pub links: Vec<Linked>,
}

/// The host's copies of the arrays that a struct leads to. Each place in that tree keeps its block
/// or gets a larger one, and no block is freed before the mirror is. So whatever a guest does, a
/// pointer that the caller has read stays valid, and leads to the type that it led to.
#[derive(Default)]
pub struct Mirror {
    /// The first is the root.
    pub parts: Vec<Part>,
    /// The parts that have been checked for the next copy, in that order.
    pub queue: Vec<usize>,
    /// The caller's value for each of their pointers, or `None` for one that stays as it is.
    pub values: Vec<Option<usize>>,
    /// That of a mirror which belongs to the caller.
    pub budget: Option<Budget>,
}

/// One array of a mirror.
pub struct Part {
    pub layout: &'static Layout,
    /// Where the guest has it. That is 0 if the caller gets zeros.
    pub guest: u64,
    pub count: usize,
    pub block: Option<Copy>,
    pub outgrown: Vec<Copy>,
    /// The part that each pointer of each element leads to, or 0.
    pub children: Vec<usize>,
}

/// The guest's side of a [`Link`](crate::drop_in::family::table::Link).
pub struct Linked {
    /// The offset of the pointer, and what the caller has there.
    pub at: usize,
    pub pointer: usize,
    pub twin: Buffer,
    /// The guest's pointer for each callback.
    pub callbacks: Vec<(u64, Kept)>,
    pub window: Window,
}

/// The part of a cursor's buffer that the guest has.
#[derive(Default)]
pub struct Window {
    pub room: Option<Buffer>,
    /// The caller's pointer and length as the host has left them, if the guest has that buffer.
    pub left: Option<(usize, usize)>,
    /// The size of the part, and how many of its bytes have been accounted for.
    pub len: usize,
    pub done: usize,
    /// The last callback has been called.
    pub has_ended: bool,
}
