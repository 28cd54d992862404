//! The interface model and the binding generators of wasmify.

#![forbid(unsafe_code)]

pub mod interface;
pub mod recipe;
