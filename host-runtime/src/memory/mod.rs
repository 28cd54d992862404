//! The types that describe what lies in guest memory. Nothing here touches an instance: `access.rs`
//! reads and writes memory, and `heap.rs` allocates in it.
//!
//! - An *address* is a pointer as the guest has it, with 64 bits. An *offset* counts from the first
//!   byte of memory.
//! - An *owner* identifies the instance in which a pointer is valid.
//! - To *lower* a value is to turn it into the guest's bits. To *lift* it is to validate those bits
//!   and turn them into the host's value.
//!
//! | File | Its job |
//! |---|---|
//! | `layout.rs` | Where the stack, the data and the heap lie, and how addresses map to offsets. |
//! | `ptr.rs` | `Ptr`, a typed address with its owner. |
//! | `span.rs` | `Span`, a pointer with a length. |
//! | `scalar.rs` | Values that cross in one register. |
//! | `value.rs` | Values that have a layout in guest memory. |
//! | `union.rs` | The host's copy of a C union. |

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
