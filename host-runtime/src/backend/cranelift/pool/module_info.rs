//! What a pool must know of a module, and Wasmtime does not tell.

use wasmtime_environ::wasmparser::{ExternalKind, Parser, Payload};

use crate::module::Module;

pub struct ModuleInfo {
    /// Each instance then takes a second memory, for its exceptions.
    pub has_exceptions: bool,
    /// The names of the mutable globals, or `None` if one is not exported.
    pub globals: Option<Vec<&'static str>>,
}

impl ModuleInfo {
    pub fn of(module: &Module) -> wasmtime::Result<Self> {
        let (mut has_exceptions, mut mutable, mut exports) = (false, Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(super::super::program::wasm(module)) {
            match payload? {
                Payload::TagSection(_) => has_exceptions = true,
                Payload::GlobalSection(globals) => {
                    for (index, global) in (0..).zip(globals) {
                        mutable.extend(global?.ty.mutable.then_some(index));
                    }
                }
                Payload::ExportSection(section) => {
                    exports = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::CodeSectionStart { .. } => break,
                _ => {}
            }
        }
        let name = |index| {
            let mut globals = exports.iter().filter(|export| export.kind == ExternalKind::Global);
            globals.find(|export| export.index == index).map(|export| export.name)
        };
        Ok(Self { has_exceptions, globals: mutable.into_iter().map(name).collect() })
    }
}
