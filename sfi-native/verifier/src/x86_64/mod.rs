//! Checks one function of x86-64 code. Another architecture needs a folder with the same names.
//!
//! Guest memory is at `gs`, and `rbp` points into the instance's state. Nothing is passed on the stack.
//!
//! | File | Its job |
//! |---|---|
//! | `decode.rs` | Decodes instructions from a fixed list, and finds what their distances lead to. |
//! | `operands.rs` | Checks the memory and the registers that an instruction uses. |
//! | `steps.rs` | Says what each instruction does to the frame and to the flow of control. |
//! | `sequences.rs` | Does the same for the fixed sequences, each of which is one step. |
//! | `frames.rs` | Follows the frame along every path. |

mod decode;
mod frames;
mod operands;
mod sequences;
mod steps;

use gimli::{Register, X86_64};
use iced_x86::Mnemonic;
use object::elf;

use crate::image::{Image, Place};
use crate::program::{Context, Needs};
use crate::rule::{Result, Rule, require};
use crate::unwind::Function;

pub const MACHINE: u16 = elf::EM_X86_64;
pub const UNWIND_SECTION: u32 = elf::SHT_X86_64_UNWIND;
/// The types of relocations. A call of a hidden symbol needs no linkage table.
pub const ADDRESS: u32 = elf::R_X86_64_64;
pub const DISTANCES: [u32; 2] = [elf::R_X86_64_PC32, elf::R_X86_64_PLT32];

/// Registers, as unwind tables number them.
pub const STACK_POINTER: Register = X86_64::RSP;
pub const RETURN_ADDRESS: Register = X86_64::RA;
pub const SAVED: [Register; 5] = [X86_64::RBX, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

pub fn check_function(context: &Context<'_>, function: &Function) -> Result<Needs> {
    let code = decode::all(context.image, function.start, function.len)?;
    let mut needs =
        Needs { level: code.iter().map(|it| it.level).max().unwrap_or(0), ..Needs::default() };
    let steps = steps::of(context, &code, &mut needs)?;
    frames::follow(function, &steps, &mut needs)?;
    Ok(needs)
}

/// Checks bytes between functions, which nothing can reach.
pub fn check_padding(image: &Image<'_>, start: Place, len: i64) -> Result<()> {
    let is_padding =
        decode::all(image, start, len)?.iter().all(|it| it.mnemonic() == Mnemonic::Nop);
    require(is_padding, Rule::Instructions, "there is code outside the functions")
}
