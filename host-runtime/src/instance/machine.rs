//! The narrow interface between the runtime and the back end that executes a module.

use std::any::Any;

use wasmify_mpk::__private::Stripe;

use super::State;
use crate::Result;
use crate::memory::Core;

/// The most parameters of a function that crosses the boundary, as in the canonical ABI: sixteen,
/// and the address for an import's result.
pub(crate) const MAX_PARAMS: usize = 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(crate) params: &'static [Core],
    pub(crate) result: Option<Core>,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// A position in [`Module::exports`](crate::module::Module::exports).
    Export(u32),
    /// An index into the function table, and the type that the entry must have.
    Table(u32, &'static Signature),
}

/// A running instance, as its owner or a host function sees it.
pub(crate) trait Machine: Enter {
    fn state(&self) -> &State;
    fn state_mut(&mut self) -> &mut State;

    /// The whole of linear memory, at its present size.
    fn memory(&self) -> (&[u8], &State);
    fn memory_mut(&mut self) -> (&mut [u8], &mut State);

    /// Adds whole pages to memory, if its limit and the system allow.
    fn grow(&mut self, bytes: usize) -> bool;

    /// The protection key that every page of memory must have, in a striped slot.
    fn stripe(&self) -> Option<Stripe>;

    /// The names of the guest's functions that are running, innermost first.
    fn backtrace(&mut self) -> Vec<String>;

    fn has_export(&self, index: u32) -> bool;

    /// Adds a function to the table that runs a handler, and returns its index. `forms` has that
    /// handler once for each back end, which picks the type that it has defined.
    fn add_callback(&mut self, forms: &[&dyn Any]) -> Result<u32>;

    /// The bits of an exported global that holds a number.
    fn global(&mut self, name: &str) -> Option<u64>;
    fn set_global(&mut self, name: &str, bits: u64) -> Result<()>;

    fn stack_pointer(&mut self) -> Option<u64>;
    fn set_stack_pointer(&mut self, address: u64);
}

/// Calls of guest functions. `entry/into_guest.rs` implements this for every back end, so none can
/// skip the rules of a call, and each gets its own inlined copy of them.
pub(crate) trait Enter {
    fn call(&mut self, export: u32, args: &[u64]) -> Result<u64>;
    fn call_table(&mut self, index: u32, ty: &'static Signature, args: &[u64]) -> Result<u64>;
}
