//! Runs each server as a user would, on loopback.

mod client;
mod compression;
mod images;
mod soak;
