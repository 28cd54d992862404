mod callbacks;
mod context;
mod extensions;
mod machine;
mod releases;
mod state;

pub(crate) use callbacks::{AnyClosure, Callbacks, Registration};
pub use context::{Context, Wraps};
pub(crate) use context::{Import, ImportFn};
pub(crate) use extensions::{Extension, Extensions};
pub(crate) use machine::{Enter, MAX_PARAMS, Machine, Signature, Target};
pub(crate) use releases::{Free, Release, Releases};
pub(crate) use state::State;
pub use state::mark_remapped;
