//! Proves that a module's machine code is confined, without trusting the compiler that made it.
//!
//! The input is the finished objects. The proof has no analysis of values: each instruction is safe by
//! its form, or is part of one of a few fixed sequences, and all that is followed along a function's
//! paths is the shape of its frame. [`Rule`] lists what is proved. The approach is that of LFI (Yedidia,
//! ASPLOS 2024), and `docs/native.md` says what it still relies on.
//!
//! The files are best read in this order:
//!
//! | File | Its job |
//! |---|---|
//! | `rule.rs` | The rules, and the report of one that is broken. |
//! | `contract.rs` | What the runtime provides. |
//! | `image.rs` | Reads the objects as a linker would, but gives no section an address. |
//! | `descriptor.rs` | Checks the data that describes the module to the runtime. |
//! | `unwind.rs` | Reads the unwind tables, which also say where each function is. |
//! | `program.rs` | Has every byte of code checked, and then what leads from function to function. |
//! | `x86_64/` | Checks one function. The other files know it only as `cpu`. |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod contract;
#[path = "x86_64/mod.rs"]
mod cpu;
mod descriptor;
mod image;
mod program;
mod rule;
mod unwind;

use object::read::archive::ArchiveFile;
use rule::malformed;
pub use rule::{Rule, Violation};

/// Verifies a static library that holds one module.
pub fn verify_library(library: &[u8]) -> Result<(), Violation> {
    let archive = ArchiveFile::parse(library).map_err(malformed)?;
    rule::require(!archive.is_thin(), Rule::Objects, "the archive only names its members")?;
    let members = archive.members().map(|member| member?.data(library));
    verify(&members.collect::<Result<Vec<_>, _>>().map_err(malformed)?)
}

/// Verifies the objects of one module.
pub fn verify(objects: &[impl AsRef<[u8]>]) -> Result<(), Violation> {
    program::check(&image::Image::read(objects.iter().map(AsRef::as_ref))?)
}
