//! The logic behind the methods that recipes generate, which keeps the generated code thin.
//!
//! - To *stage* an input is to make sure that it lies in the sandbox's memory.
//! - A `Room` is an output buffer with the maximum that the caller has allowed.
//! - A *handle* owns an object of the library's, and frees it with the library's own function.
//!
//! | File | Its job |
//! |---|---|
//! | `input.rs` | Data on its way into a call. |
//! | `output.rs` | Output buffers, and checks of the counts that the guest reports. |
//! | `copy.rs` | Copies of data that the library goes on owning. |
//! | `handle.rs` | Objects that free themselves. |
//! | `status.rs` | Status codes as errors. |
//! | `stream.rs` | Loops over a function that takes some input and gives some output. |
//! | `rows.rs` | Loops over a function that fills rows of an image. |
//! | `integer.rs` | A recipe's arithmetic. |
//! | `bits.rs` | Bit fields. |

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
pub use integer::{Integer, exact, narrow, not_a_variant};
pub use output::{Room, adopt, count, free, string};
pub use rows::rows;
pub use status::{message, refusal, refused};
pub use stream::{Progress, drain, progress};
