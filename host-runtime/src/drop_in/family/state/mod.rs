//! A family, and all that it keeps between calls.
//!
//! - `places.rs` finds and locks the family of a token, and `family.rs` is the way into its instance.
//! - `members.rs` has its members, and `body.rs` what it keeps for one that is a struct.
//! - `loans.rs` has the copies that a member lends, and `copies.rs` the memory for those.
//! - `contexts.rs` decides when a context may be used, and when its `destructor.rs` runs.
//! - `objects.rs` has what callbacks make, and `caller_object.rs` takes that from the caller.

mod body;
mod caller_object;
mod contexts;
mod copies;
mod destructor;
mod family;
mod loans;
mod members;
mod objects;
mod places;

pub(super) use body::{Body, Linked, Mirror, Part, Window};
pub(super) use caller_object::OutPointer;
pub(super) use contexts::{Registered, Tag};
pub(super) use copies::{Budget, Copy, HEADER, Stable, forever, zeros};
pub(super) use destructor::Destructor;
pub(super) use family::{Current, Family, Replica};
pub(super) use loans::{Key, Loans};
pub(super) use members::{Holder, Origin};
pub(super) use objects::{Message, Objects, give_text};
pub(super) use places::{Held, Stamp, interrupt, stale};
