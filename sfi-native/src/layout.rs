//! Where things lie in an instance's state.

use wasmify_sfi_runtime::ValType;
use wasmify_sfi_runtime::abi::{CELL, Header, MAX_FRAME};

use crate::error::{Result, unsupported};
use crate::module::Module;

/// An exception is one integer, with its tag's index plus one in the low bits and its payload
/// above. It is copied like any number, so it needs no heap. 0 is null.
pub const TAG_BITS: usize = 32;
const MAX_PAYLOAD: usize = 512;

/// Offsets are from the start of the [`Header`].
pub struct Layout {
    globals: usize,
    /// The exception that is on its way up the stack. A function that leaves one here returns
    /// nothing of use.
    pub exception: usize,
    pub exception_bits: usize,
    results: usize,
    result_size: usize,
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
        let result_size = (exception_bits / 8).next_multiple_of(CELL);
        // LLVM leaves the arguments that it pushes out of a frame's size.
        let size = |ty: &ValType| if *ty == ValType::ExnRef { result_size } else { CELL };
        let sizes = module.signatures.iter().map(|it| it.params.iter().map(size).sum::<usize>());
        if sizes.max().unwrap_or(0) > MAX_FRAME / 2 {
            return unsupported(format_args!("parameters of more than {} bytes", MAX_FRAME / 2));
        }
        let most_results = module.signatures.iter().map(|it| it.results.len()).max().unwrap_or(0);
        let globals = size_of::<Header>() + module.tables.len() * CELL;
        let exception = globals + module.globals.len() * CELL;
        let results = exception + result_size;
        let end = results + most_results.saturating_sub(1) * result_size;
        Ok(Self { globals, exception, exception_bits, results, result_size, end })
    }

    /// The address of the entries, and after it their number.
    pub fn table(&self, index: u32) -> usize {
        size_of::<Header>() + index as usize * CELL
    }

    pub fn global(&self, index: u32) -> usize {
        self.globals + index as usize * CELL
    }

    /// A function returns its first result and leaves the others here, which works with tail calls.
    pub fn result(&self, index: usize) -> usize {
        self.results + (index - 1) * self.result_size
    }

    pub fn cells(&self) -> usize {
        (self.end - size_of::<Header>()) / CELL
    }
}

pub fn payload_bits(ty: ValType) -> usize {
    match ty {
        ValType::I32 | ValType::F32 => 32,
        ValType::V128 => 128,
        _ => 64,
    }
}
