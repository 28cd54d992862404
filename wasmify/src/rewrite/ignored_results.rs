//! Mends a declaration that only leaves out its function's result.
//!
//! Natively such a call works, so real crates have them. In wasm the linker puts a trap in its
//! place, and the toolchain has the definition exported under its own name.

use walrus::{Function, FunctionId, FunctionKind, Module};

use super::unusable::MISMATCH;

pub fn mend(module: &mut Module) {
    let traps = module.funcs.iter().filter_map(|trap| Some((trap.id(), definition(module, trap)?)));
    for (trap, definition) in traps.collect::<Vec<_>>() {
        let trap = module.funcs.get_mut(trap);
        let FunctionKind::Local(code) = &mut trap.kind else { continue };
        let args = code.args.clone();
        let mut body = code.builder_mut().func_body();
        body.instrs_mut().clear();
        for arg in args {
            body.local_get(arg);
        }
        body.call(definition).drop();
        trap.name = trap.name.take().map(|name| name.replace(MISMATCH, "ignoring_result:"));
    }
}

/// The function that `trap` stands for, if the two differ only by that result.
fn definition(module: &Module, trap: &Function) -> Option<FunctionId> {
    let symbol = trap.name.as_ref()?.strip_prefix(MISMATCH)?;
    let definition = module.exports.get_func(symbol).ok()?;
    let [declared, defined] =
        [trap, module.funcs.get(definition)].map(|f| module.types.get(f.ty()));
    let results = (declared.results().len(), defined.results().len());
    (declared.params() == defined.params() && results == (0, 1)).then_some(definition)
}
