//! Handles that hold their user's data, and that belong together.
//!
//! A *family* is such handles in one instance, such as a database's connection and its statements.
//! Each is a *member*. The member that a family starts with is the *root* of those that are made
//! from it, and a family has several roots if the library shares state among them. A member is
//! never replayed or moved, so after a fault the whole family stays dead.
//!
//! A *loan* is the host's copy of something that the library owns and the caller reads. A *context*
//! is a pointer of the caller's that the library keeps. The guest gets only a number for it.
//!
//! - `tokens.rs` finds the family of a token, and `members.rs` the member.
//! - `loans.rs` has the copies that a member lends.
//! - `contexts.rs` decides when a context may be used, and when its destructor runs.
//! - `shared.rs` has the family itself, which all of those belong to.
//! - `opening.rs` finds the family and the files for a path.
//! - `callbacks.rs` gives the guest its callbacks, and `invocation.rs` forwards a call of one.
//! - `objects.rs` has what callbacks make, and `record.rs` the structs that they change.
//! - `peer.rs` lets a guest talk to another family.
//! - `translate.rs` gives the caller its own value for each pointer in an answer.
//! - `call.rs` takes one call through these.

mod call;
mod callbacks;
mod contexts;
mod invocation;
mod loans;
mod members;
mod objects;
mod opening;
mod peer;
mod record;
mod shared;
mod tokens;
mod translate;

pub(super) use call::FamilyCall;
