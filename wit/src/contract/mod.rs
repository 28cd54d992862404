//! The only checker of recipes. It holds a recipe against an interface and gives a [`Contract`].
//!
//! A *contract* is what remains of a recipe when every name is resolved and every type fits. A
//! *method* is the form that a C function has in a generated safe crate, and a *shim* is the form
//! that it has in a patched crate. A *handle* is an object that the library must be told to free. A
//! *problem* is a message about an entry that the user has written. An entry of a shipped recipe
//! that does not fit is left out and is no problem.
//!
//! - `checker.rs` looks up functions, handles, statuses and cursors for all other files.
//! - `expression.rs` has the expression tree and its typing rules.
//! - `keys.rs` says which keys each role accepts.
//! - `methods/` and `shims/` decide what each function gets. Each has its result in `model.rs`.

mod checker;
mod expression;
mod keys;
pub mod methods;
pub mod shims;
#[cfg(test)]
mod tests;

pub use self::checker::{Cursor, Free};
pub use self::expression::Expr;
use self::methods::MethodContract;
use self::shims::ShimContract;
use crate::interface::Interface;
use crate::recipe::Recipe;

/// What a recipe makes of a library.
///
/// A recipe may be written for only one kind of crate, so each kind has its own list of problems.
pub struct Contract<'a> {
    /// The methods of a safe crate.
    pub methods: Result<MethodContract<'a>, Vec<String>>,
    /// The shims of a patched crate.
    pub shims: Result<ShimContract, Vec<String>>,
}

impl<'a> Contract<'a> {
    /// Each problem starts with the key of the entry that it is about.
    pub fn check(interface: &'a Interface, recipe: &'a Recipe) -> Self {
        let shared = keys::in_shared_tables(interface, recipe);
        let renamed = &shims::renamed(interface, recipe);
        let all = [shared.clone(), keys::in_drop_in_tables(renamed, recipe)].concat();
        let none_of = |problems: Vec<_>| if problems.is_empty() { Ok(()) } else { Err(problems) };
        Self {
            methods: methods::check(interface, recipe).and_then(|it| none_of(shared).map(|()| it)),
            shims: none_of(all).and_then(|()| shims::check(renamed, recipe)),
        }
    }
}
