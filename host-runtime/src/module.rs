//! A guest module, and the exports that the runtime expects of it.

use crate::backend::Loaded;
use crate::canonical::Import;
use crate::code::Code;

/// The exports that the runtime calls itself. They are numbered before a module's own.
#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Allocate,
    Resize,
    Release,
    ErrnoAddress,
    Initialize,
}

/// In the order of [`Builtin`].
pub(crate) const BUILTINS: [&str; 5] = [
    "wasmify:guest/libc#allocate",
    "wasmify:guest/libc#resize",
    "wasmify:guest/libc#release",
    "wasmify:guest/libc#errno-address",
    "_initialize",
];
/// The number of the function at this position among a module's own exports.
#[inline]
pub(crate) const fn own_export(index: u32) -> u32 {
    BUILTINS.len() as u32 + index
}

pub(crate) const MEMORY: &str = "memory";
/// The name under which a module exports its function table.
pub const TABLE: &str = "__indirect_function_table";
/// The name under which a module exports the pointer to its C stack.
pub const STACK_POINTER: &str = "__stack_pointer";

/// What a generated crate embeds.
pub struct Module {
    pub(crate) code: Code,
    exports: &'static [&'static str],
    pub(crate) loaded: Loaded,
    pub(crate) imports: &'static [Import],
    pub(crate) needs_host: bool,
}

impl Module {
    /// Calls name their function by its position in `exports`.
    pub const fn new(code: Code, exports: &'static [&'static str]) -> Self {
        Self { code, exports, loaded: Loaded::new(), imports: &[], needs_host: false }
    }

    /// Adds the imports of a WIT world. `needs_host` is whether any of them calls a `Host`.
    #[must_use]
    pub const fn importing(mut self, imports: &'static [Import], needs_host: bool) -> Self {
        self.imports = imports;
        self.needs_host = needs_host;
        self
    }

    /// The name of every function that the host may call, builtins first.
    pub(crate) fn exports(&self) -> impl Iterator<Item = &'static str> {
        BUILTINS.into_iter().chain(self.exports.iter().copied())
    }
}
