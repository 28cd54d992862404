//! The logic behind the methods that recipes generate.

mod bits;
mod copy;
mod handle;
mod input;
mod integer;
mod output;
mod rows;
mod status;
mod stream;

pub use bits::{get_bits, set_bits};
pub use copy::{array, required, text, texts};
pub use handle::{Handle, Kept};
pub use input::{Input, Staged, at_least, cell};
pub use integer::{Integer, narrow, not_a_variant};
pub use output::{Room, adopt, count, free, string};
pub use rows::rows;
pub use status::{message, refusal, refused};
pub use stream::{Progress, drain, progress};
