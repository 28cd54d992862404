//! Reads a module, with only the sections that matter.

use anyhow::{Context, Result, ensure};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

/// What walrus and every back end can take.
const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::RELAXED_SIMD)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::WIDE_ARITHMETIC);

/// The largest module that is taken from the linker. SQLite's is about a hundredth of this.
const MAX_SIZE: usize = 256 << 20;

pub fn parse(wasm: &[u8]) -> Result<walrus::Module> {
    ensure!(
        wasm.len() <= MAX_SIZE,
        "the module has {} MiB, and wasmify takes up to {}; bind fewer functions, or pass large \
         tables to the library as input",
        wasm.len() >> 20,
        MAX_SIZE >> 20
    );
    // walrus panics on an operator that it does not know.
    Validator::new_with_features(FEATURES | WasmFeatures::MEMORY64).validate_all(wasm).context(
        "the module is not WebAssembly that wasmify can run; look for a compiler flag that turns \
         on threads or legacy exceptions",
    )?;
    let wasm = without_custom(wasm)?;
    walrus::ModuleConfig::new().generate_producers_section(false).parse(&wasm)
}

/// Checks a module that has been lowered.
pub fn validate(wasm: &[u8]) -> Result<()> {
    Validator::new_with_features(FEATURES).validate_all(wasm)?;
    Ok(())
}

/// The module without any custom section but its names.
fn without_custom(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        let unwanted =
            matches!(&payload, Payload::CustomSection(custom) if custom.name() != "name");
        if let Some((id, range)) = payload.as_section().filter(|_| !unwanted) {
            module.section(&wasm_encoder::RawSection { id, data: &wasm[range] });
        }
    }
    Ok(module.finish())
}
