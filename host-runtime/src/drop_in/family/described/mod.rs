//! Members that are nothing but their constructor and their settings, such as a compiled pattern.
//!
//! The *journal* of one has those calls, and *replaying* it makes a *replica* in any family. The
//! families that exist for a member's own sake are its *homes*. It gets another when a thread finds
//! them all busy, or after a fault.
//!
//! - `journal.rs` records calls, and `homes.rs` chooses a home.
//! - `member.rs` is what the caller's pointer leads to.
//! - `memo.rs` spares a thread the calls whose outcome it knows.

mod homes;
mod journal;
mod member;
pub(super) mod memo;

pub(super) use homes::Homes;
pub(super) use journal::{Journal, Recorded};
pub(super) use member::Described;
