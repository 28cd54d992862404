//! The system that a guest sees: WASI preview 1, and the host's time zone.
//!
//! - A *grant* is a stream, a variable or an open file that the host gives to a guest.
//! - A *descriptor* is the guest's number for an open grant. It is never one of the host's
//!   descriptors.
//! - *The folder* is the only one that a guest has. It holds the granted files by name.
//!
//! | File | Its job |
//! |---|---|
//! | `calls.rs` | The list of all WASI calls, and the function that answers each. |
//! | `errno.rs` | How a call fails. |
//! | `state.rs` | What WASI attaches to an instance. |
//! | `descriptors.rs` | The table of descriptors, and the trait behind each grant. |
//! | `transfer.rs` | Reading and writing. |
//! | `files.rs` | The other calls on a descriptor. |
//! | `paths.rs` | The calls that take a path. |
//! | `host_files.rs` | Real paths and locks, which WASI lacks. |
//! | `places/` | The files and the folders that a guest opens by their paths. |
//! | `clock.rs` | Clocks and sleep. |
//! | `environment.rs` | Environment variables. |
//! | `sink.rs` | The output streams of sandboxed Rust. |
//! | `zone.rs` | The time zone. |
//! | `grants/` | The public `Grants`, and the files and streams behind them. |
mod calls;
mod clock;
mod descriptors;
mod environment;
mod errno;
mod files;
#[cfg(feature = "grants")]
mod grants;
mod host_files;
mod paths;
#[cfg(feature = "files")]
mod places;
mod sink;
mod state;
mod transfer;
pub(crate) mod zone;

pub(crate) use calls::find;
pub(crate) use descriptors::Granted;
pub(crate) use environment::variable;
#[cfg(feature = "grants")]
pub use grants::Grants;
pub(crate) use host_files::{FileGrant, find as find_file_import, real_path};
#[cfg(feature = "files")]
pub(crate) use places::grant_files;
pub(crate) use state::Wasi;

use crate::Ptr;

/// A crate whose recipe names a path turns the feature on.
#[cfg(not(feature = "files"))]
pub(crate) fn grant_files(
    _: &mut crate::Context,
    _: Option<FileGrant>,
    _: &[&str],
) -> crate::Result<()> {
    Err(crate::Error::invalid("the runtime lacks its feature `files`"))
}

/// An argument that is an address in the caller's memory.
fn pointer<T>(arg: u64) -> Ptr<T> {
    Ptr::from_bits(arg)
}

/// An argument that is a length. One that is too large for the host's word becomes one that is
/// never in bounds.
pub(crate) fn length(arg: u64) -> usize {
    arg.try_into().unwrap_or(usize::MAX)
}
