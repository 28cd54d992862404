//! Lets a guest serialize and deserialize the host's own types, which it is not built for.
//!
//! The format's code runs in the guest, and a type's `Serialize` and `Deserialize` on the host. A
//! value to serialize is recorded and replayed. Deserializing is a conversation, since each side's
//! next step depends on the other's: the guest *visits* the host's visitor, which *pulls* from the
//! guest's deserializer in a nested call. A *turn* is the guest's frame that waits for such pulls.
//!
//! | File | Its job |
//! |---|---|
//! | `steps.rs` | The messages. |
//! | `record.rs` | Records what a value serializes. |
//! | `visit.rs` | Answers visits, within bounds on size and depth. |
//! | `pull.rs` | The deserializer that the user's code sees. |
//! | `error.rs` | That deserializer's error. |

mod error;
mod pull;
mod record;
mod steps;
mod visit;

pub use visit::Builder;

fn join<'n>(names: impl IntoIterator<Item = &'n &'n str>, into: &mut Vec<u8>) {
    for name in names {
        into.extend_from_slice(name.as_bytes());
        into.push(steps::END_OF_NAME);
    }
}
