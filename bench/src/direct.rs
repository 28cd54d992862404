//! A module on Wasmtime as it comes, with nothing of wasmify's runtime.

use std::path::Path;

use wasmtime::{
    Config, Engine, Func, Instance, Linker, Memory, Module, Store, TypedFunc, WasmParams,
    WasmResults,
};

pub struct Direct {
    pub store: Store<()>,
    pub instance: Instance,
    pub memory: Memory,
}

/// The module of a generated crate, whose folder is relative to `bench/`.
pub fn wasm(folder: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("module.wasm")).unwrap()
}

impl Direct {
    pub fn new(wasm: &[u8]) -> Self {
        let engine = Engine::new(&config()).unwrap();
        let module = Module::new(&engine, wasm).unwrap();
        let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
        linker.define_unknown_imports_as_traps(&module).unwrap();
        let instance = linker.instantiate(&mut store, &module).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        Self { store, instance, memory }
    }

    /// The function with this name in the module's WIT.
    pub fn function<A: WasmParams, R: WasmResults>(&mut self, name: &str) -> TypedFunc<A, R> {
        self.untyped(name).typed(&self.store).unwrap()
    }

    pub fn untyped(&mut self, name: &str) -> Func {
        let suffix = format!("#{name}");
        let export =
            self.instance.exports(&mut self.store).find(|export| export.name().ends_with(&suffix));
        export.expect(name).into_func().unwrap()
    }

    pub fn call<A: WasmParams, R: WasmResults>(
        &mut self,
        function: &TypedFunc<A, R>,
        args: A,
    ) -> R {
        function.call(&mut self.store, args).unwrap()
    }

    /// The address of a copy of `bytes`.
    pub fn copy_in(&mut self, bytes: &[u8]) -> u64 {
        let allocate = self.function::<_, u64>("allocate");
        let address = self.call(&allocate, (bytes.len() as u64, 16u64));
        self.memory.write(&mut self.store, offset(address), bytes).unwrap();
        address
    }
}

/// Where in memory an address is, which is counted from 16 MiB.
pub fn offset(address: u64) -> usize {
    address as usize - (16 << 20)
}

/// Wasmtime's defaults, and the one proposal that a module needs beyond them.
pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_wide_arithmetic(true);
    config
}
