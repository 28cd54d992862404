mod frozen;
mod owner;
mod raw;
mod setup;

pub use frozen::Frozen;
pub use owner::Sandbox;
pub(crate) use raw::{InstanceSource, Permit, RawSandbox};
pub(crate) use setup::Setup;
