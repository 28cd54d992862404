//! What a patched crate tells the runtime about its functions. `wasmify patch` writes these tables
//! from the crate's declarations and its recipe. They are trusted.
//!
//! A *slot* is a parameter, a result or a field, and its *shape* says what it holds. A *scope* is
//! the slots of one function or one struct. A number that names a slot is a position in the same
//! scope. Sizes and offsets are the same for the caller and the guest, which the crate asserts when
//! it is compiled. The *subject* of a call is the handle that decides its instance.
//!
//! - `function.rs` describes a function as a whole.
//! - `flat.rs` says which functions need only a short way through the engine.
//! - `shape.rs` describes slots, and the kinds of handle.
//! - `number.rs` describes integers and floats.
//! - `expression.rs` evaluates a recipe's lengths and conditions.
//! - `operator.rs` says what each operator means, here and in the checker of recipes.

#![allow(missing_docs)]

mod expression;
mod flat;
mod function;
mod number;
mod operator;
mod shape;
#[cfg(test)]
mod tests;

pub use expression::{Expr, Unevaluable};
pub(super) use expression::{Observed, Operand};
pub use flat::way;
pub(super) use flat::{MAX_FIELDS, Word, each_field, each_slot};
pub use function::*;
pub use number::Number;
pub(super) use number::bits_of;
pub use operator::Operator;
pub use shape::*;
