//! Handlers as entries of a native instance's table.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Arc;

use wasmify_sfi_runtime::HostFunction;

use super::instance::Native;
use super::program::val_type;
use crate::Result;
use crate::backend::Handler;
use crate::instance::{MAX_PARAMS, Signature};

/// A [`Handler`] of any type.
pub(crate) trait Installable: Send + Sync {
    /// Appends the handler to the table, and gives its index. The `'static` bound is on the method
    /// and not on the implementation, so that a handler with erased lifetimes has the trait too.
    fn install(self: Arc<Self>, machine: &mut Native, table: usize) -> Option<u32>
    where
        Self: 'static;

    fn signature(&self) -> &'static Signature;

    /// # Safety
    ///
    /// It must have been installed in this machine, and `args` must hold a word for each of its
    /// parameters.
    unsafe fn run(&self, machine: &mut Native, args: *const u64) -> Result<u64>;
}

impl<H: Handler> Installable for H {
    fn install(self: Arc<Self>, machine: &mut Native, table: usize) -> Option<u32>
    where
        Self: 'static,
    {
        let params: Vec<_> = H::SIGNATURE.params.iter().map(val_type).collect();
        let result = H::SIGNATURE.result.as_ref().map(val_type);
        // SAFETY: `TableFunction::call` reads and writes the words of this signature, which has numbers.
        unsafe {
            machine.instance.add_function(table, &params, result.as_slice(), TableFunction(self))
        }
    }

    fn signature(&self) -> &'static Signature {
        H::SIGNATURE
    }

    #[inline(always)]
    unsafe fn run(&self, machine: &mut Native, args: *const u64) -> Result<u64> {
        let mut frame = [MaybeUninit::uninit(); MAX_PARAMS];
        // SAFETY: the caller passes that many words, and the handler's machine.
        unsafe {
            for (index, slot) in frame[..H::SIGNATURE.params.len()].iter_mut().enumerate() {
                slot.write([args.add(index).read(), 0]);
            }
            self.handle(machine, frame.as_ptr())
        }
    }
}

struct TableFunction<H>(Arc<H>);

impl<H: Handler + 'static> HostFunction<Native> for TableFunction<H> {
    #[inline(always)]
    unsafe fn call(&self, machine: &mut Native, words: *mut u64) -> bool {
        // SAFETY: the caller passes words for the handler's signature, and its machine.
        unsafe {
            let outcome = self.0.run(machine, words);
            let Some(result) = machine.keep_error(outcome) else { return false };
            if H::SIGNATURE.result.is_some() {
                words.write(result);
            }
        }
        true
    }
}
