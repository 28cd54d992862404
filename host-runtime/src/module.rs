//! A guest module, and the exports that the runtime expects of it.

use std::any::Any;
use std::sync::OnceLock;

use crate::code::Code;
use crate::instance::{ImportFn, Wraps};

/// The exports that the runtime calls itself. They are numbered before a module's own.
#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Allocate,
    Resize,
    Release,
    ErrnoAddress,
    Initialize,
}

/// The names of the builtin exports, in the order of [`Builtin`].
pub(crate) const BUILTINS: [&str; 5] = [
    "wasmify:guest/libc#allocate",
    "wasmify:guest/libc#resize",
    "wasmify:guest/libc#release",
    "wasmify:guest/libc#errno-address",
    "_initialize",
];
/// Turns a position among a module's own exports into one among all exports, builtins first.
#[inline]
pub(crate) const fn own_export(index: u32) -> u32 {
    BUILTINS.len() as u32 + index
}

pub(crate) const MEMORY: &str = "memory";
/// The name under which a module exports its function table.
pub const TABLE: &str = "__indirect_function_table";
/// The name under which a module exports the pointer to its C stack.
pub const STACK_POINTER: &str = "__stack_pointer";

/// The export of each further mutable global. They are numbered from 0.
pub fn hidden_global(number: usize) -> String {
    format!("__global_{number}")
}

/// The module that every import of a WIT world is moved to at build time.
pub const IMPORT_MODULE: &str = "wasmify:guest/world";

/// An import of a WIT world, which a generated crate provides.
pub struct WorldImport {
    /// Its name in [`IMPORT_MODULE`].
    pub name: &'static str,
    /// The host's code for it.
    pub run: ImportFn,
}

/// The `Context` type of a generated crate. Only generated code implements this.
pub trait Library: Wraps {
    #[doc(hidden)]
    fn module() -> &'static Module;
}

/// What a generated crate embeds.
pub struct Module {
    pub(crate) code: Code,
    exports: &'static [&'static str],
    /// What its back end has made of the code, once it has been used.
    loaded: OnceLock<Box<dyn Any + Send + Sync>>,
    pub(crate) imports: &'static [WorldImport],
    pub(crate) needs_host: bool,
}

impl Module {
    /// A module with this code. Calls name a function by its position in `exports`.
    pub const fn new(code: Code, exports: &'static [&'static str]) -> Self {
        Self { code, exports, loaded: OnceLock::new(), imports: &[], needs_host: false }
    }

    /// Adds the imports of a WIT world. `needs_host` is whether any of them calls a `Host`.
    #[must_use]
    pub const fn importing(mut self, imports: &'static [WorldImport], needs_host: bool) -> Self {
        self.imports = imports;
        self.needs_host = needs_host;
        self
    }

    /// The value that the module's back end keeps for it, which `load` makes on first use.
    pub(crate) fn loaded<T: Any + Send + Sync>(&self, load: impl FnOnce() -> T) -> &T {
        let loaded = self.loaded.get_or_init(|| Box::new(load()));
        loaded.downcast_ref().expect("a module has one back end")
    }

    /// The name of every function that the host may call, builtins first.
    pub(crate) fn exports(&self) -> impl Iterator<Item = &'static str> {
        BUILTINS.into_iter().chain(self.exports.iter().copied())
    }
}
