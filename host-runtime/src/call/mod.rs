//! Typed calls into the guest, and Rust closures that the guest can call.
//!
//! - An *export* is a guest function that the host calls by its position in the module's list.
//! - A *callback* is a closure behind a C function pointer, which is an index into the guest's
//!   function table.
//! - A *cell* holds the closure of one table entry, and is reused for later closures of its type.
//!
//! | File | Its job |
//! |---|---|
//! | `arguments.rs` | Calls with a tuple of scalars. |
//! | `packed.rs` | Arguments that travel through memory, such as variadic ones. |
//! | `fn_ptr.rs` | C function pointers. |
//! | `callback.rs` | Installs closures, and reuses their cells. |
//! | `closure.rs` | The cell, and what happens when the guest calls it. |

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
