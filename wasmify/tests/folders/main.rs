//! `wasmify build` on folders of C and C++.

mod build_systems;
mod plain;
mod project;
