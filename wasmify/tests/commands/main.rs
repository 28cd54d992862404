//! The commands, run as a user runs them.
//!
//! They need the toolchain that `wasmify doctor --install` puts into `WASMIFY_CACHE_DIR`.

mod audit;
mod bad_input;
mod guards;
mod listed;
mod machine;
mod native;
mod needs;
mod output;
mod patch;
mod policy;
mod project;
mod proof;
mod rebuilding;
mod sources;
mod toolchain;
mod update;
mod versions;
mod workspaces;
mod world;
