//! The narrow interface between the runtime and whatever executes a module.

#[cfg(feature = "cranelift")]
mod cranelift;
mod installable;
#[cfg(native)]
mod native;
mod slots;
mod stop;

use std::sync::Arc;

#[cfg(feature = "cranelift")]
pub use cranelift::WASMTIME_VERSION;
#[cfg(feature = "cranelift")]
pub(crate) use cranelift::{precompile, start_once, stripes};
pub(crate) use installable::Installable;
pub(crate) use slots::{Census, Occupied, Owned, Place, Slots};

use wasmify_mpk::__private::Stripe;

use crate::code::Form;
use crate::module::Module;
use crate::state::State;
use crate::{PoolOptions, Result};

/// What the back ends keep for a module once it has been used.
pub(crate) struct Loaded {
    #[cfg(feature = "cranelift")]
    cranelift: cranelift::Loaded,
    #[cfg(native)]
    native: native::Loaded,
}

impl Loaded {
    pub const fn new() -> Self {
        Self {
            #[cfg(feature = "cranelift")]
            cranelift: cranelift::Loaded::new(),
            #[cfg(native)]
            native: native::Loaded::new(),
        }
    }
}

/// Starts an instance on the back end that the module's code is for.
pub(crate) fn start(module: &'static Module, state: State) -> Result<Owned> {
    match module.code.0 {
        #[cfg(feature = "cranelift")]
        Form::Wasm(..) => cranelift::start(module, state),
        #[cfg(native)]
        Form::Native(code) => native::start(module, code, state),
    }
}

/// The memories of a pool whose instances start like `model`.
pub(crate) fn slots(
    module: &'static Module,
    options: &PoolOptions,
    model: Owned,
    prepared: bool,
) -> Result<Box<dyn Slots>> {
    match module.code.0 {
        #[cfg(feature = "cranelift")]
        Form::Wasm(..) => cranelift::slots(module, options, model, prepared),
        #[cfg(native)]
        Form::Native(_) => native::slots(options, model, prepared),
    }
}

/// Memory grows in steps of this size.
pub(crate) const WASM_PAGE: usize = 1 << 16;

/// The most parameters of a function that crosses the boundary, as in the canonical ABI: sixteen,
/// and the address for an import's result.
pub(crate) const MAX_PARAMS: usize = 17;

/// A WebAssembly number type. A value of any of them travels in the low bits of a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Core {
    I32,
    I64,
    F32,
    F64,
}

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

    /// The colour that every page of memory must have.
    fn stripe(&self) -> Option<Stripe>;

    fn has_export(&self, index: u32) -> bool;

    /// Adds a function to the table that runs `handler`, and returns its index.
    fn add_callback(&mut self, handler: Arc<dyn Installable>) -> Result<u32>;

    /// The bits of an exported global that holds a number.
    fn global(&mut self, name: &str) -> Option<u64>;

    fn stack_pointer(&mut self) -> Option<u64>;
    fn set_stack_pointer(&mut self, address: u64);

    #[cfg(native)]
    fn into_native(self: Box<Self>) -> Option<Box<native::Native>> {
        None
    }
}

/// Calls by way of [`enter`](crate::call::enter), of which each back end and kind of [`Target`] gets
/// its own copy.
pub(crate) trait Enter {
    fn call(&mut self, export: u32, args: &[u64]) -> Result<u64>;
    fn call_table(&mut self, index: u32, ty: &'static Signature, args: &[u64]) -> Result<u64>;
}

impl<E: Execute> Enter for E {
    fn call(&mut self, export: u32, args: &[u64]) -> Result<u64> {
        crate::call::enter(self, Target::Export(export), args)
    }

    fn call_table(&mut self, index: u32, ty: &'static Signature, args: &[u64]) -> Result<u64> {
        crate::call::enter(self, Target::Table(index, ty), args)
    }
}

/// The part of a back end that [`enter`](crate::call::enter) wraps in the rules of a call.
pub(crate) trait Execute: Machine + Sized {
    /// Keeps deadlines working for as long as it lives.
    type Watch;

    fn watch() -> Result<Self::Watch>;

    /// A quick way to know that the stack has this many bytes to spare. It may wrongly say no.
    fn surely_has_stack(bytes: usize) -> bool;

    /// Runs guest code. A trap is a `Fault`, and an error from a host function comes back as it
    /// is. The thread must have [`Limits::stack`](crate::Limits::stack) to spare.
    fn execute(&mut self, target: Target, args: &[u64]) -> Result<u64>;
}
