//! Pools, with a guest that hides secrets wherever it can.

#![cfg(target_os = "linux")]

#[path = "../guest/mod.rs"]
mod guest;
#[cfg(feature = "tokio")]
mod leases;
mod load;
mod process;
mod residue;
mod snapshots;
#[cfg(target_arch = "x86_64")]
mod stripes;
mod tenant;
#[cfg(target_arch = "x86_64")]
mod vault;
