//! The module rewriter, on any bytes and on valid modules.

#![no_main]

use arbitrary::Unstructured;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let wasm = match bytes {
        [0, b'a', b's', b'm', ..] => Some(bytes.to_vec()),
        [b';', b';', ..] => wat::parse_bytes(bytes).ok().map(Vec::from),
        _ => {
            let config = wasm_smith::Config {
                export_everything: true,
                gc_enabled: false,
                memory64_enabled: true,
                threads_enabled: false,
                min_globals: 1,
                min_memories: 1,
                ..wasm_smith::Config::default()
            };
            wasm_smith::Module::new(config, &mut Unstructured::new(bytes))
                .ok()
                .map(|it| it.to_bytes())
        }
    };
    wasm.as_deref().map(wasmify::fuzzing::rewriter);
});
