//! The types that a host and its guests share in wasmify's exchange heap.
//!
//! An object is one block of memory: a root, and room for the parts that the root owns. Parts are
//! named by their place in the block, so the block means the same wherever it is mapped, and a move
//! never looks inside.
//!
//! ```
//! use wasmify_exchange::{Array, Contents, ObjectError, data};
//!
//! data! {
//!     pub struct Picture {
//!         pub width: u32,
//!         pub pixels: Array<[u8; 4]>,
//!     }
//! }
//!
//! fn invert(picture: &mut Contents<Picture>) -> Result<(), ObjectError> {
//!     let pixels = picture.slice_mut(picture.pixels)?;
//!     pixels.as_flattened_mut().iter_mut().for_each(|byte| *byte = !*byte);
//!     Ok(())
//! }
//! ```
//!
//! A guest gets at an object through [`guest`], and the host through `wasmify_runtime::exchange`.

#![no_std]
#![deny(unsafe_code)]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod contents;
mod data;
mod error;
pub mod guest;
mod parts;

pub use contents::Contents;
pub use data::Data;
pub use error::ObjectError;
pub use parts::{Array, Child, Queue};

/// What only [`data!`] and wasmify's runtime call. It changes with them.
#[doc(hidden)]
pub mod __private {
    pub use bytemuck::{Pod, Zeroable};

    pub use crate::contents::{ALIGN, contents, contents_mut, place_of};

    /// The module that a guest imports its three functions from.
    pub const IMPORTS: &str = "wasmify:guest/exchange";
}
