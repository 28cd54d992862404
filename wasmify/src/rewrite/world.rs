//! Fits a module to the WIT world that its bindings are generated from.

use anyhow::{Result, bail, ensure};
use walrus::{FunctionId, ImportKind, Module, ValType};
use wasmify_runtime::__private::tool;
use wasmify_wit::world::{Signature, WasmType, World};
use wasmparser::{Parser, Payload};

const ADVICE: &str = "point `wit_bindgen::generate!` at the crate's wit/ folder, and leave its \
                      `async` and `export_prefix` options out";

/// The names of the custom sections, among which wit-bindgen names its world.
pub fn sections(wasm: &[u8]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(wasm) {
        if let Payload::CustomSection(section) = payload? {
            names.push(section.name().to_owned());
        }
    }
    Ok(names)
}

/// Checks the exports and the imports, and moves the imports to where the runtime has them.
pub fn connect(wasm: &[u8], world: &World) -> Result<Vec<u8>> {
    let mut module = super::sections::parse(wasm)?;
    for export in &world.exports {
        let (name, world) = (&export.name, &world.name);
        let Ok(function) = module.exports.get_func(name) else {
            bail!(
                "the guest does not export `{name}` of the world `{world}`; call `export!` with \
                 the type that implements it, {ADVICE}"
            );
        };
        check(&module, function, name, &export.signature)?;
    }
    for id in module.imports.iter().map(walrus::Import::id).collect::<Vec<_>>() {
        let import = module.imports.get(id);
        let known =
            world.imports.iter().find(|it| it.module == import.module && it.name == import.name);
        let (Some(known), ImportKind::Function(function)) = (known, &import.kind) else { continue };
        check(&module, *function, &known.name, &known.signature)?;
        let import = module.imports.get_mut(id);
        (import.module, import.name) = (tool::IMPORT_MODULE.to_owned(), known.joined_name());
    }
    Ok(module.emit_wasm())
}

fn check(module: &Module, function: FunctionId, name: &str, expected: &Signature) -> Result<()> {
    let core = |ty: &WasmType| match ty {
        WasmType::I32 => ValType::I32,
        WasmType::I64 | WasmType::PointerOrI64 => ValType::I64,
        WasmType::Pointer | WasmType::Length => ValType::I64,
        WasmType::F32 => ValType::F32,
        WasmType::F64 => ValType::F64,
    };
    let same = |found: &[ValType], expected: &[WasmType]| {
        found.iter().copied().eq(expected.iter().map(core))
    };
    let ty = module.types.get(module.funcs.get(function).ty());
    ensure!(
        same(ty.params(), &expected.params) && same(ty.results(), &expected.results),
        "the guest's `{name}` has another type than the WIT gives it; {ADVICE}"
    );
    Ok(())
}
