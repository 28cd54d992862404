mod calls;
mod clock;
mod descriptors;
mod environment;
mod errno;
mod files;
#[cfg(feature = "grants")]
mod grants;
mod paths;
mod state;
mod transfer;
pub(crate) mod zone;

pub(crate) use calls::find;
pub(crate) use descriptors::Granted;
#[cfg(feature = "grants")]
pub use grants::Grants;
pub(crate) use state::Wasi;

use crate::Ptr;

/// An argument that is an address in the caller's memory.
fn pointer<T>(arg: u64) -> Ptr<T> {
    Ptr::from_bits(arg)
}

/// A length of the guest's. One that this host's word cannot hold is out of bounds all the same.
pub(crate) fn length(arg: u64) -> usize {
    arg.try_into().unwrap_or(usize::MAX)
}
