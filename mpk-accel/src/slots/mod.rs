//! Linear memories that are used again and again.
//!
//! - A *slot* is the address space of one memory. An *arena* reserves *slabs* and cuts them into
//!   slots.
//! - A guest's *reach* is how far above the start of its memory it can form an address.
//! - An *image* is the contents that a slot starts with. Slots map it copy-on-write.
//! - A *wipe* brings a slot back to its image, at a cost that follows the pages written.
//! - A page is *open* if it can be read and written, and *closed* if every access faults.
//!
//! | File | Its job |
//! |---|---|
//! | `arena.rs` | Where slots lie, and which colour each has. |
//! | `slot.rs` | Grows and wipes one memory. |
//! | `image.rs` | A memory's contents in a sealed file. |
//! | `dirty.rs` | Asks the kernel which pages have been written. |
//! | `faults.rs` | Spares a wipe that question, by the count of its thread's page faults. |
//! | `store.rs` | The shared pages of an exchange. |
//! | `pages.rs` | The system calls on ranges of pages. |

#![allow(unsafe_code)]

mod arena;
mod dirty;
mod faults;
mod image;
mod pages;
mod slot;
mod store;
#[cfg(test)]
mod tests;

pub use arena::{Arena, FRONT_GUARD, Geometry};
#[cfg(target_arch = "x86_64")]
pub(crate) use dirty::pagemap as open_pagemap;
pub use faults::FaultCount;
pub use image::Image;
pub use pages::{discard, map_zeros};
pub use slot::Slot;
pub use store::Store;
