//! The owners of an instance. `builder.rs` has the constructors.
//!
//! A sandbox from a pool holds a *permit*, which is its share of the pool's capacity. It knows the
//! pool only through the trait `InstanceSource`.
//!
//! | File | Its job |
//! |---|---|
//! | `setup.rs` | What an instance starts with. |
//! | `raw.rs` | An instance with its permit. |
//! | `owner.rs` | The public `Sandbox`, which adds the library's type. |
//! | `frozen.rs` | `Frozen`, a view that owns its sandbox. |
mod frozen;
mod owner;
mod raw;
mod setup;

pub use frozen::Frozen;
pub use owner::Sandbox;
pub(crate) use raw::{InstanceSource, Permit, RawSandbox};
pub(crate) use setup::Setup;
