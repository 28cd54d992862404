//! Translated code on its runtime, at every CPU level that this machine has.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod confinement;
mod differential;
mod guest;
mod objects;
mod oracle;
mod spec;
mod swaps;
mod tables;
mod verifier;
