//! Wasmtime engines: one for each profile that the process uses.

#![allow(unsafe_code)]

use std::sync::Mutex;

use wasmtime::{
    Config, Engine, EngineWeak, ModuleVersionStrategy, PoolingAllocationConfig,
    WasmBacktraceDetails,
};

use super::trap::new_engine;
use crate::Limits;
use crate::poison::lock;

/// The version of Wasmtime that this program has.
pub const WASMTIME_VERSION: &str = wasmtime_environ::VERSION;

/// The limits that are part of an engine's configuration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Profile {
    pub deadlines: bool,
    stack: usize,
}

static ENGINES: Mutex<Vec<(Profile, Engine)>> = Mutex::new(Vec::new());
/// The engines of pools that have deadlines.
static POOLED: Mutex<Vec<EngineWeak>> = Mutex::new(Vec::new());

impl Profile {
    pub fn of(limits: &Limits) -> Self {
        // The baseline code exists only with deadline checks.
        Self { deadlines: limits.deadline.is_some() || needs_baseline(), stack: limits.stack }
    }

    pub fn engine(self) -> wasmtime::Result<Engine> {
        let mut engines = lock(&ENGINES);
        if let Some((_, engine)) = engines.iter().find(|(profile, _)| *profile == self) {
            return Ok(engine.clone());
        }
        let engine = new_engine(&self.config()?)?;
        engines.push((self, engine.clone()));
        Ok(engine)
    }

    /// A new engine with slots of its own.
    pub fn pooled_engine(self, pooling: PoolingAllocationConfig) -> wasmtime::Result<Engine> {
        let engine = new_engine(self.config()?.allocation_strategy(pooling))?;
        if self.deadlines {
            lock(&POOLED).push(engine.weak());
        }
        Ok(engine)
    }

    /// Whatever is compiled into the code is set here, because Wasmtime's defaults follow its
    /// cargo features, and another crate in the program may turn those on.
    fn config(self) -> wasmtime::Result<Config> {
        use wasmtime::WasmFeatures as Wasm;
        let features = Wasm::WASM2
            | Wasm::EXTENDED_CONST
            | Wasm::TAIL_CALL
            | Wasm::EXCEPTIONS
            | Wasm::WIDE_ARITHMETIC;
        // Wasmtime keeps its code compatible within a major version, as its own check assumes.
        let major = WASMTIME_VERSION.split('.').next().unwrap_or_default();
        let mut config = Config::new();
        config
            .wasm_features(!features, false)
            .wasm_features(features, true)
            .collector(wasmtime::Collector::DeferredReferenceCounting)
            .concurrency_support(false)
            .epoch_interruption(self.deadlines)
            .max_wasm_stack(self.stack)
            .async_stack_size(self.stack)
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .generate_address_map(false)
            .module_version(ModuleVersionStrategy::Custom(format!("wasmify/{major}")))?;
        Ok(config)
    }
}

/// Whether this is an x86-64 CPU below the level x86-64-v3.
fn needs_baseline() -> bool {
    cfg_select! {
        target_arch = "x86_64" => {
            use std::is_x86_feature_detected as has;
            !(has!("avx2") && has!("bmi1") && has!("bmi2") && has!("fma") && has!("lzcnt"))
        }
        _ => { false }
    }
}

/// Makes running guests look at their deadlines.
pub fn tick() {
    for (_, engine) in lock(&ENGINES).iter() {
        engine.increment_epoch();
    }
    let mut pooled = lock(&POOLED);
    pooled.retain(|engine| engine.upgrade().inspect(Engine::increment_epoch).is_some());
}

/// Compiles for a target and a level of its CPUs, so that the code is the same on every build machine.
/// Without a target, the code is for this very machine.
#[cfg(compiler)]
pub(crate) fn precompile(
    wasm: &[u8],
    deadlines: bool,
    target: Option<(&str, Option<&str>)>,
) -> crate::Result<Vec<u8>> {
    let compile = || {
        let mut config = Profile { deadlines, ..Profile::of(&Limits::new()) }.config()?;
        if let Some((triple, level)) = target {
            config.target(triple)?;
            // SAFETY: this engine only compiles. One that loads the code checks the CPU first.
            level.inspect(|level| _ = unsafe { config.cranelift_flag_enable(level) });
        }
        new_engine(&config)?.precompile_module(wasm)
    };
    compile().map_err(crate::Error::setup)
}
