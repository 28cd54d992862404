//! A module that is compiled and linked, ready to make instances of.

#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use wasmtime::{Engine, ExternType, InstancePre, Linker, ModuleExport, bail};

use super::engine::Profile;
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
            Self::link(&load(module, profile)?, module.exports(), module.imports)
        })?;
        loaded.push((profile, program.clone()));
        Ok(program)
    }

    /// The same code in another engine of the same profile.
    pub fn copy_to(&self, engine: &Engine, module: &Module) -> wasmtime::Result<Arc<Self>> {
        crate::stack::ensure(COMPILER_STACK / 2, COMPILER_STACK, || {
            let code = self.instances.module().serialize()?;
            // SAFETY: Wasmtime has just made these bytes.
            let compiled = unsafe { wasmtime::Module::deserialize(engine, code) }?;
            Self::link(&compiled, module.exports(), module.imports)
        })
    }

    pub fn link(
        module: &wasmtime::Module,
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

fn load(module: &Module, profile: Profile) -> wasmtime::Result<wasmtime::Module> {
    let engine = profile.engine()?;
    let Some((wasm, compiled)) = module.code.for_cranelift() else {
        bail!("the module has only native code")
    };
    let precompiled = compiled.map(|both| both[usize::from(profile.deadlines)]).and_then(|code| {
        // SAFETY: `Code::precompiled` requires that `precompile` made this. Wasmtime refuses
        // code for another version, CPU or configuration.
        unsafe { wasmtime::Module::deserialize(&engine, code) }.ok()
    });
    precompiled.map_or_else(|| wasmtime::Module::from_binary(&engine, wasm), Ok)
}
