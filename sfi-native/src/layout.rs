//! Where things lie among an instance's cells.

use wasmify_sfi_runtime::ValType;
use wasmify_sfi_runtime::abi::{CELL, Header};

use crate::error::{Result, unsupported};
use crate::module::Module;

/// An exception is one integer, with its tag's index plus one in the low bits and its payload
/// above. It is copied like any number, so it needs no heap. 0 is null.
pub const TAG_BITS: usize = 32;
const MAX_PAYLOAD: usize = 512;

/// A place in an instance's state, in bytes from the first cell.
#[derive(Clone, Copy)]
pub struct Offset(pub isize);

impl Offset {
    /// The place of a field that lies so far into the [`Header`].
    pub const fn of_field(field: usize) -> Self {
        Self(field as isize - size_of::<Header>() as isize)
    }

    /// The place of one of the words in which values cross between host and guest.
    pub const fn of_word(index: usize) -> Self {
        Self((index * size_of::<u64>()) as isize)
    }
}

pub struct Layout {
    pub words: usize,
    globals: usize,
    /// The exception that is on its way up the stack. A function that leaves one here returns
    /// nothing of use.
    pub exception: Offset,
    pub exception_bits: usize,
    slots: usize,
    slot_size: usize,
    end: usize,
}

impl Layout {
    pub fn of(module: &Module<'_>) -> Result<Self> {
        let payload = |tag| module.payload(tag).iter().map(|ty| payload_bits(*ty)).sum::<usize>();
        let payload = (0..module.tags.len() as u32).map(payload).max().unwrap_or(0);
        if payload > MAX_PAYLOAD * 8 {
            return unsupported(format_args!("exceptions of more than {MAX_PAYLOAD} bytes"));
        }
        let exception_bits = (TAG_BITS + payload).next_multiple_of(64);
        let slot_size = (exception_bits / 8).next_multiple_of(CELL);
        let lists = || module.signatures.iter().flat_map(|it| [&it.params, &it.results]);
        let words = lists().map(|it| ValType::words(it)).fold(1, usize::max).next_multiple_of(2);
        let globals = words * size_of::<u64>();
        let exception = globals + module.globals.len() * CELL;
        let slots = exception + slot_size;
        let end = slots + lists().map(Vec::len).max().unwrap_or(0) * slot_size;
        let exception = Offset(exception as isize);
        Ok(Self { words, globals, exception, exception_bits, slots, slot_size, end })
    }

    pub fn global(&self, index: u32) -> Offset {
        Offset((self.globals + index as usize * CELL) as isize)
    }

    /// The place of a call's argument or result that no register holds.
    pub fn slot(&self, index: usize) -> Offset {
        Offset((self.slots + index * self.slot_size) as isize)
    }

    pub fn cells(&self) -> usize {
        self.end / CELL
    }
}

pub fn payload_bits(ty: ValType) -> usize {
    match ty {
        ValType::I32 | ValType::F32 => 32,
        ValType::V128 => 128,
        _ => 64,
    }
}
