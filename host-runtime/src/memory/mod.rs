//! Guest memory: pointers into it, buffers in it, and views of it.

mod access;
mod bits;
mod buffer;
mod heap;
mod layout;
mod ptr;
mod releases;
mod span;
mod union;
mod value;

pub(crate) use access::{locate, not_utf8};
pub use bits::{get_bits, set_bits};
pub use buffer::Buffer;
pub(crate) use layout::{MAX_LIMIT, address_of, offset_of};
pub use layout::{ORIGIN, USUAL_STACK};
pub use ptr::{Field, Owner, Ptr, Void};
pub(crate) use releases::{Free, Release, Releases};
pub use span::Span;
pub use union::Union;
pub use value::{Plain, Unaligned, Value};
