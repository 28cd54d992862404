//! What the engine does beyond making a call once. A recipe opts into each policy through the keys
//! that are named here, and the layers below work without any of them.
//!
//! - `replay.rs` makes a handle's object by repeating the calls in its journal (`setting`,
//!   `restarts` and a kind's `replayed`).
//! - `replica.rs` uses that to copy an object into the instance of a call that is given its handle.
//! - `template.rs` starts new handles in instances that already have such a copy.
//! - `pieces.rs` offers a large input a piece at a time (`pieces`).
//! - `prefix.rs` offers only as much of an input as the answer depends on (`enough`).
//! - `stalls.rs` ends a library that keeps its caller in a loop without doing work (`retried`).
//! - `failure.rs` chooses what a caller is told when no guest has answered (`fault`, `no-memory`,
//!   `awaited`), and `limits.rs` what the user is told of a limit.

mod failure;
mod limits;
pub(super) mod pieces;
pub(super) mod prefix;
pub(super) mod replay;
pub(super) mod replica;
mod report;
pub(super) mod stalls;
pub(super) mod template;
#[cfg(all(test, compiler))]
mod tests;

pub(super) use failure::Fallback;
pub(super) use report::Reporter;
