//! The exchange heap, with a guest that does whatever a test tells it to.

#![cfg(target_os = "linux")]

mod deaths;
#[path = "../guest/mod.rs"]
mod guest;
mod hostile;
mod member;
mod model;
mod parts;
mod threads;
