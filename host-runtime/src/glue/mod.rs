//! The logic behind the methods that recipes generate.

mod handle;
mod input;
mod integer;
mod output;
mod status;
mod stream;

pub use handle::Handle;
pub use input::{Input, Staged, at_least, cell, one_shot};
pub use integer::{Integer, narrow, not_a_variant};
pub use output::{Room, adopt, count, string};
pub use status::{message, refusal, refused};
pub use stream::{Progress, drain, progress};
