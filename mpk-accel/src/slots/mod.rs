//! Linear memories that are used again and again.
//!
//! An [`Arena`] cuts large reservations into [`Slot`]s. A slot shows an [`Image`], copy on write,
//! and a wipe brings it back to that image at a cost that follows the pages written.

#![allow(unsafe_code)]

mod arena;
mod dirty;
mod image;
mod pages;
mod slot;
mod store;

pub use arena::{Arena, FRONT_GUARD, Geometry};
#[cfg(target_arch = "x86_64")]
pub(crate) use dirty::pagemap as open_pagemap;
pub use image::Image;
pub use pages::{discard, map_zeros};
pub use slot::Slot;
pub use store::Store;
