//! Sandboxes Rust: a project's own items, and its dependencies.
//!
//! `model` reads crates, `crossing` decides how a function's values cross, and `stubs` writes both
//! sides of its call. `marked` applies those to single items, `proxy` to a dependency, and `guest`
//! builds the module for either.

#![allow(clippy::mutable_key_type, reason = "items are ordered by address, not by their caches")]

pub mod audit;
mod crossing;
mod edit;
pub mod entries;
mod guest;
pub mod init;
mod marked;
mod model;
pub mod options;
mod profile;
pub mod proxy;
pub mod script;
mod stubs;

use quote::ToTokens;

/// Tokens with the spaces that a person would write.
pub fn spell(tokens: &impl ToTokens) -> String {
    let tight = [
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        (" ::", "::"),
        (":: ", "::"),
        (" ,", ","),
        ("& ", "&"),
        (" ;", ";"),
        ("* const", "*const"),
        ("* mut", "*mut"),
        ("fn (", "fn("),
        ("Fn (", "Fn("),
    ];
    tight
        .iter()
        .fold(tokens.to_token_stream().to_string(), |text, (from, to)| text.replace(from, to))
}
