//! Calls into the guest, and back out of it.

mod arguments;
mod callback;
mod entry;
mod fn_ptr;
mod packed;
mod scalar;
mod shield;
mod slot;

pub use arguments::call;
pub(crate) use arguments::{Arguments, Returned, call_builtin};
pub(crate) use callback::Callbacks;
pub use callback::{Callback, callback, scoped};
#[cfg(feature = "cranelift")]
pub(crate) use entry::has_stack;
pub(crate) use entry::{as_one_call, enter, guarded, initialize};
pub use fn_ptr::{FnPtr, Function};
pub use packed::{Packed, VarArg, variadic};
pub use scalar::{Scalar, lower_struct};
pub(crate) use shield::shield;
pub(crate) use slot::Handler;
