//! Checks the functions of a recipe that has a family. Each gets a *routine*.
//!
//! - `model.rs` has the result, and `declare.rs` the C declarations that a recipe can hold.
//! - `routine.rs` checks a function as a whole, and `formula.rs` an expression.
//! - `kind.rs` checks the types of member and what a function does with one, and `variable.rs` the
//!   variables that the caller reaches.
//! - `pass.rs` checks a parameter, `gives.rs` a pointer that the library hands out, and `layout.rs`
//!   a struct.
//! - `callback.rs` checks a callback, and `object.rs` what one makes and changes.

mod callback;
mod declare;
mod formula;
mod gives;
mod kind;
mod layout;
mod model;
mod object;
mod pass;
mod routine;
mod variable;

pub use declare::declare;
pub use model::*;
pub(super) use variable::variable;

use crate::contract::checker::Checked;
use crate::interface::Type;
use crate::recipe::Annotation;

/// The slots of one function or callback. The result is the last, under the name `return`.
#[derive(Clone, Copy)]
struct Site<'s> {
    /// The function's name.
    name: &'s str,
    slots: &'s [(&'s str, &'s Type)],
    notes: &'s [Annotation],
}

impl Site<'_> {
    const NONE: Site<'static> = Site { name: "", slots: &[], notes: &[] };

    /// The slot of a parameter.
    fn param(&self, name: &str) -> Checked<usize> {
        super::site::position(&self.slots[..self.slots.len().saturating_sub(1)], name)
    }
}

/// Refuses the annotation's first key that is not among these.
fn accept(note: &Annotation, keys: &[&str]) -> Checked<()> {
    crate::contract::keys::only(note.keys(), keys)
}
