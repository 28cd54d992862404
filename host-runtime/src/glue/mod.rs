//! The logic behind the methods that recipes generate.

mod copy;
mod handle;
mod input;
mod integer;
mod output;
mod rows;
mod status;
mod stream;

pub use copy::{array, required, text, texts};
pub use handle::{Handle, Kept};
pub use input::{Input, Staged, at_least, cell, one_shot};
pub use integer::{Integer, exact, narrow, not_a_variant};
pub use output::{Room, adopt, count, free, string};
pub use rows::rows;
pub use status::{message, refusal, refused};
pub use stream::{Progress, drain, progress};
