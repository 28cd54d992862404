//! The commands, run as a user runs them.
//!
//! They need the toolchain that `wasmify doctor --install` puts into `WASMIFY_CACHE_DIR`.

mod bad_input;
mod guards;
mod listed;
mod machine;
mod native;
mod needs;
mod output;
mod patch;
mod project;
mod rebuilding;
mod sources;
mod toolchain;
mod update;
mod world;
