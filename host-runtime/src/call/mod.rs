//! Calls into the guest, and back out of it.

mod arguments;
mod callback;
mod entry;
mod fn_ptr;
mod packed;
mod scalar;

pub use arguments::call;
pub(crate) use arguments::call_builtin;
pub use callback::{Callback, callback, scoped};
pub(crate) use callback::{Callbacks, Slot, dispatch, shield};
pub(crate) use entry::{as_one_call, enter, guarded, initialize};
pub use fn_ptr::{FnPtr, Function};
pub use packed::{Packed, VarArg, variadic};
pub use scalar::{Scalar, lower_struct};
