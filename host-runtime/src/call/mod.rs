//! Calls into the guest, and back out of it.

mod arguments;
mod callback;
mod closure;
mod fn_ptr;
mod packed;

pub use arguments::call;
pub(crate) use arguments::{Arguments, Returned};
pub use callback::{Callback, callback, scoped};
pub use fn_ptr::{FnPtr, Function};
pub use packed::{Packed, VarArg, variadic};
