//! A module that is compiled and linked, ready to make instances of.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use wasmtime::{Engine, ExternType, InstancePre, Linker, ModuleExport, bail};

use super::engine::{Profile, WASMTIME_VERSION};
use super::host_function;
use super::instance::StoreData;
use crate::backend::stop::NO_MEMORY;
use crate::imports;
use crate::module::{MEMORY, Module, STACK_POINTER, TABLE, WorldImport};
use crate::poison::lock;

/// The stack for compiling. Cranelift recurses, and the first thread to need a module may have a
/// small stack.
const COMPILER_STACK: usize = 2 << 20;

pub struct Program {
    /// The compiled code, which any engine of the same profile can load.
    code: Cow<'static, [u8]>,
    pub instances: InstancePre<StoreData>,
    /// The name and the place of each export, in the order of [`Module::exports`].
    pub functions: Vec<(&'static str, Option<ModuleExport>)>,
    pub memory: ModuleExport,
    pub table: Option<ModuleExport>,
    pub stack_pointer: Option<ModuleExport>,
}

impl Program {
    pub fn of(module: &Module, profile: Profile) -> wasmtime::Result<Arc<Self>> {
        let mut loaded = lock(module.loaded(Mutex::<Vec<(Profile, Arc<Self>)>>::default));
        if let Some((_, program)) = loaded.iter().find(|(other, _)| *other == profile) {
            return Ok(program.clone());
        }
        let program = crate::stack::ensure(COMPILER_STACK / 2, COMPILER_STACK, || {
            let (compiled, code) = load(module, profile)?;
            Self::link(&compiled, code, module.exports(), module.imports)
        })?;
        loaded.push((profile, program.clone()));
        Ok(program)
    }

    /// The same code in another engine of the same profile.
    pub fn copy_to(&self, engine: &Engine, module: &Module) -> wasmtime::Result<Arc<Self>> {
        crate::stack::ensure(COMPILER_STACK / 2, COMPILER_STACK, || {
            // SAFETY: `load` has accepted these bytes.
            let compiled = unsafe { wasmtime::Module::deserialize(engine, &self.code) }?;
            Self::link(&compiled, Cow::default(), module.exports(), module.imports)
        })
    }

    pub fn link(
        module: &wasmtime::Module,
        code: Cow<'static, [u8]>,
        functions: impl Iterator<Item = &'static str>,
        own: &[WorldImport],
    ) -> wasmtime::Result<Arc<Self>> {
        let mut linker = Linker::new(module.engine());
        linker.allow_shadowing(true);
        for import in module.imports() {
            let (from, name) = (import.module(), import.name());
            let run = imports::resolve(own, from, name).map_err(wasmtime::Error::msg)?;
            host_function::define(&mut linker, from, name, import.ty(), run)?;
        }
        let is_memory = matches!(module.get_export(MEMORY), Some(ExternType::Memory(_)));
        let Some(memory) = module.get_export_index(MEMORY).filter(|_| is_memory) else {
            bail!(NO_MEMORY);
        };
        Ok(Arc::new(Self {
            code,
            instances: linker.instantiate_pre(module)?,
            functions: functions.map(|name| (name, module.get_export_index(name))).collect(),
            memory,
            table: module.get_export_index(TABLE),
            stack_pointer: module.get_export_index(STACK_POINTER),
        }))
    }
}

pub fn wasm(module: &Module) -> &'static [u8] {
    module.code.for_cranelift().map_or(&[], |(wasm, _)| wasm)
}

fn load(
    module: &Module,
    profile: Profile,
) -> wasmtime::Result<(wasmtime::Module, Cow<'static, [u8]>)> {
    let engine = profile.engine()?;
    let Some((wasm, precompiled)) = module.code.for_cranelift() else {
        bail!("the module has only native code")
    };
    let open = |code: Cow<'static, [u8]>| {
        // SAFETY: Wasmtime has made this, just now or as `Code::precompiled` requires. It refuses
        // code for another major version, CPU or configuration.
        Ok((unsafe { wasmtime::Module::deserialize(&engine, &code) }?, code))
    };
    // A later version may have fixed its compiler, so a program that has the compiler uses it.
    let Some(code) = precompiled.filter(|it| !cfg!(compiler) || it.version == WASMTIME_VERSION)
    else {
        return open(compile(&engine, wasm)?.into());
    };
    let usual = if profile.deadlines { code.deadline } else { code.plain };
    open(usual.into()).or_else(|misfit: wasmtime::Error| {
        open(code.baseline.into())
            .or_else(|_| open(compile(&engine, wasm).map_err(|it| misfit.context(it))?.into()))
    })
}

#[cfg(compiler)]
fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    engine.precompile_module(wasm)
}

#[cfg(not(compiler))]
fn compile(_: &Engine, _: &[u8]) -> wasmtime::Result<Vec<u8>> {
    bail!("the precompiled code does not fit; turn on the feature `compiler` of wasmify-runtime")
}
