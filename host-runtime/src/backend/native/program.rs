//! A native module whose imports and exports have been looked up.

use wasmify_sfi_runtime::abi::Kind;
use wasmify_sfi_runtime::{self as sfi, Function, Level, StartError, Type, ValType};

use crate::backend::stop::NO_MEMORY;
use crate::imports;
use crate::instance::{ImportFn, MAX_PARAMS, Signature};
use crate::memory::Core;
use crate::module::{MEMORY, Module, STACK_POINTER, TABLE};
use crate::{Error, Result};

pub struct Program {
    pub module: &'static Module,
    pub code: &'static sfi::Module,
    pub level: Level,
    /// Each export, in the order of [`Module::exports`], with the number of its parameters. All
    /// take numbers and return at most one.
    pub functions: Vec<Option<(&'static Function, usize)>>,
    /// The host's code for each import, with the number of its parameters.
    pub imports: Vec<(ImportFn, usize)>,
    pub table: Option<usize>,
    pub stack_pointer: Option<usize>,
}

impl Program {
    pub fn of(module: &'static Module, code: &'static sfi::Module) -> Result<&'static Self> {
        module.loaded(|| Self::link(module, code)).as_ref().map_err(Error::setup)
    }

    fn link(module: &'static Module, code: &'static sfi::Module) -> Result<Self, String> {
        let level = Level::best().ok_or(StartError::Cpu);
        let level = level.and_then(|level| code.check(level).map(|()| level));
        let level = level.map_err(|error| error.to_string())?;
        let import = |(from, name, ty)| {
            let run = imports::resolve(module.imports, from, name)?;
            Ok((run, params(ty).ok_or_else(|| imports::wrong_type(name))?))
        };
        let function = |name| {
            let function = code.function(level, code.export(Kind::Function, name)?)?;
            Some((function, params(code.type_of(function))?))
        };
        code.export(Kind::Memory, MEMORY).ok_or(NO_MEMORY)?;
        Ok(Self {
            module,
            code,
            level,
            functions: module.exports().map(function).collect(),
            imports: code.imports().map(import).collect::<Result<_, String>>()?,
            table: code.export(Kind::Table, TABLE),
            stack_pointer: code.export(Kind::Global, STACK_POINTER),
        })
    }
}

/// The number of parameters, if a function of this type can cross the boundary.
fn params(ty: &Type) -> Option<usize> {
    let numbers = ty.params.iter().chain(&*ty.results).all(|ty| is_number(*ty));
    (numbers && ty.params.len() <= MAX_PARAMS && ty.results.len() <= 1).then_some(ty.params.len())
}

pub fn is_number(ty: ValType) -> bool {
    matches!(ty, ValType::I32 | ValType::I64 | ValType::F32 | ValType::F64)
}

pub fn has_signature(ty: &Type, signature: &Signature) -> bool {
    ty.params.iter().copied().eq(signature.params.iter().map(val_type))
        && ty.results.iter().copied().eq(signature.result.iter().map(val_type))
}

pub fn val_type(core: &Core) -> ValType {
    match core {
        Core::I32 => ValType::I32,
        Core::I64 => ValType::I64,
        Core::F32 => ValType::F32,
        Core::F64 => ValType::F64,
    }
}
