//! Guest memory: pointers into it, buffers in it, and views of it.

mod layout;
mod ptr;
mod scalar;
mod span;
mod union;
mod value;

pub(crate) use layout::{MAX_LIMIT, WASM_PAGE, address_of, offset_of};
pub use layout::{ORIGIN, USUAL_STACK};
pub use ptr::{Field, Owner, Ptr, Void};
pub use scalar::{Core, Scalar, lower_struct};
pub use span::Span;
pub use union::Union;
pub use value::{Plain, Unaligned, Value};
