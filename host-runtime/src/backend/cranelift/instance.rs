//! An instance in a Wasmtime store.

#![allow(unsafe_code)]

use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::Arc;

use wasmify_mpk::__private::{Stripe, Stripes, without_fork};
use wasmtime::{
    AsContextMut, Extern, Func, Instance, Memory, ModuleExport, Ref, ResourceLimiter, Store, Table,
    UpdateDeadline, Val, ValRaw,
};

use super::engine::Profile;
use super::host_function::{self, Installable, Shape};
use super::program::Program;
use super::stripes::{self, Colouring};
use super::{ticker, trap};
use crate::backend::BoxedMachine;
use crate::backend::handler::own_form;
use crate::backend::stop::{self, GuestTrap, mismatch};
use crate::entry::Execute;
use crate::instance::{MAX_PARAMS, Machine, Signature, State, Target};
use crate::memory::WASM_PAGE;
use crate::module::Module;
use crate::{Error, ErrorKind, Result, entry};

pub struct StoreData {
    state: State,
    program: Arc<Program>,
    /// `None` while the module's start function runs.
    instance: Option<Instance>,
    memory: Option<Memory>,
    /// The exports that have been called, with the number of their parameters. Each has a
    /// [`Shape`].
    functions: Vec<Option<(Func, u8)>>,
    pub(super) colouring: Option<Colouring>,
}

pub(crate) fn start(module: &Module, state: State) -> Result<BoxedMachine> {
    let program = Program::of(module, Profile::of(&state.limits)).map_err(Error::setup)?;
    instantiate(program, state)
}

/// Starts a module that is used only once. Also gives the names of its exported mutable globals.
#[cfg(compiler)]
pub(crate) fn start_once(
    wasm: &[u8],
    exports: &[&'static str],
    state: State,
) -> Result<(BoxedMachine, Vec<String>)> {
    let engine = Profile::of(&state.limits).engine().map_err(Error::setup)?;
    let module = wasmtime::Module::from_binary(&engine, wasm).map_err(Error::setup)?;
    let is_mutable = |ty: &wasmtime::GlobalType| ty.mutability().is_var();
    let globals = module.exports().filter(|export| export.ty().global().is_some_and(is_mutable));
    let functions = crate::module::BUILTINS.into_iter().chain(exports.iter().copied());
    let program =
        Program::link(&module, Default::default(), functions, &[]).map_err(Error::setup)?;
    Ok((instantiate(program, state)?, globals.map(|export| export.name().to_owned()).collect()))
}

fn instantiate(program: Arc<Program>, state: State) -> Result<BoxedMachine> {
    let mut store = store(program, state, None);
    populate(&mut store)?;
    Ok(store)
}

/// A store with no instance yet.
pub(super) fn store(
    program: Arc<Program>,
    state: State,
    stripes: Option<&'static Stripes>,
) -> Box<Store<StoreData>> {
    let engine = program.instances.module().engine().clone();
    let data = StoreData {
        state,
        program,
        instance: None,
        memory: None,
        functions: vec![],
        colouring: None,
    };
    let mut store = Box::new(Store::new(&engine, data));
    store.limiter(|data| &mut data.state);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        store.data().state.check_deadline()?;
        Ok(UpdateDeadline::Continue(1))
    });
    if let Some(stripes) = stripes {
        stripes::colour(&mut store, stripes);
    }
    store
}

/// Makes a store's instance. An error of the kind `Full` means that its engine has no slot for it.
pub(super) fn populate(store: &mut Store<StoreData>) -> Result<()> {
    let program = store.data().program.clone();
    trap::prepare_thread();
    // A start function is guest code like any other.
    let instance = entry::guarded(&mut *store, |store| {
        program.instances.instantiate(store).map_err(|error| {
            if error.is::<Error>() || error.is::<wasmtime::Trap>() {
                trap::translate(error)
            } else if error.is::<wasmtime::PoolConcurrencyLimitError>() {
                Error::new(ErrorKind::Full, None, error)
            } else if is_refused_by_system(&error) {
                Error::no_address_space(error)
            } else {
                Error::setup(error)
            }
        })
    })?;
    store.data_mut().instance = Some(instance);
    store.data_mut().memory = export(&mut *store, program.memory).and_then(Extern::into_memory);
    Ok(())
}

/// Whether the system has had no room for a mapping, or for opening its pages. Wasmtime has no type
/// for that.
fn is_refused_by_system(error: &wasmtime::Error) -> bool {
    let text = format!("{error:#}");
    text.contains("mmap") || text.contains(&format!("os error {}", libc::ENOMEM))
}

/// Takes the state out of a store that got no slot, for another attempt.
pub(super) fn abandon(store: Store<StoreData>) -> State {
    let mut state = store.into_data().state;
    state.fault = None;
    state
}

pub(super) fn grow_to(store: &mut Store<StoreData>, size: usize) -> Result<()> {
    let pages = size.saturating_sub(store.memory().0.len()) / WASM_PAGE;
    match store.data().memory {
        Some(memory) if pages > 0 => memory.grow(store, pages as u64).map(drop).map_err(|error| {
            if error.is::<Error>() {
                trap::translate(error)
            } else {
                Error::no_address_space(error)
            }
        }),
        _ => Ok(()),
    }
}

/// A store, or a host function's view of one.
trait HasStore: AsContextMut<Data = StoreData> {
    #[inline]
    fn data(&self) -> &StoreData {
        self.as_context().data()
    }

    fn data_mut(&mut self) -> &mut StoreData;
}

impl HasStore for Store<StoreData> {
    #[inline]
    fn data_mut(&mut self) -> &mut StoreData {
        self.data_mut()
    }
}

impl HasStore for wasmtime::Caller<'_, StoreData> {
    #[inline]
    fn data_mut(&mut self) -> &mut StoreData {
        self.data_mut()
    }
}

impl<H: HasStore> Machine for H {
    #[inline]
    fn state(&self) -> &State {
        &self.data().state
    }

    #[inline]
    fn state_mut(&mut self) -> &mut State {
        &mut self.data_mut().state
    }

    fn memory(&self) -> (&[u8], &State) {
        let data = self.data();
        (data.memory.map_or(&[], |memory| memory.data(self)), &data.state)
    }

    fn memory_mut(&mut self) -> (&mut [u8], &mut State) {
        match self.data().memory {
            Some(memory) => {
                let (bytes, data) = memory.data_and_store_mut(self);
                (bytes, &mut data.state)
            }
            None => (&mut [], self.state_mut()),
        }
    }

    fn grow(&mut self, bytes: usize) -> bool {
        let pages = (bytes / WASM_PAGE) as u64;
        self.data().memory.is_some_and(|memory| memory.grow(self, pages).is_ok())
    }

    fn stripe(&self) -> Option<Stripe> {
        self.data().colouring?.stripe
    }

    fn backtrace(&mut self) -> Vec<String> {
        trap::names(&wasmtime::WasmBacktrace::force_capture(&*self))
    }

    fn has_export(&self, index: u32) -> bool {
        matches!(self.data().program.functions.get(index as usize), Some((_, Some(_))))
    }

    fn add_callback(&mut self, forms: &[&dyn Any]) -> Result<u32> {
        let handler = own_form::<dyn Installable>(forms);
        let table = table(self)?;
        let func = without_fork(|| handler.into_func(self.as_context_mut()));
        let index = table.grow(self, 1, Ref::Func(Some(func))).ok();
        index.and_then(|index| index.try_into().ok()).ok_or_else(stop::no_room_for_callback)
    }

    fn global(&mut self, name: &str) -> Option<u64> {
        match self.data().instance?.get_global(&mut *self, name)?.get(self) {
            Val::I32(value) => Some(value.cast_unsigned().into()),
            Val::I64(value) => Some(value.cast_unsigned()),
            Val::F32(bits) => Some(bits.into()),
            Val::F64(bits) => Some(bits),
            _ => None,
        }
    }

    fn set_global(&mut self, name: &str, bits: u64) -> Result<()> {
        let global = self.data().instance.and_then(|it| it.get_global(&mut *self, name));
        let global = global.ok_or_else(|| mismatch(&format!("the global `{name}`")))?;
        let value = match global.get(&mut *self) {
            Val::I32(_) => Val::I32(bits as i32),
            Val::F32(_) => Val::F32(bits as u32),
            Val::F64(_) => Val::F64(bits),
            _ => Val::I64(bits.cast_signed()),
        };
        global.set(self, value).map_err(Error::setup)
    }

    fn stack_pointer(&mut self) -> Option<u64> {
        Some(stack_global(self)?.get(self).i64()?.cast_unsigned())
    }

    fn set_stack_pointer(&mut self, address: u64) {
        // If the module exports something else under this name, the failure harms only the guest.
        if let Some(global) = stack_global(self) {
            let _ = global.set(self, Val::I64(address.cast_signed()));
        }
    }
}

impl<H: HasStore> Execute for H {
    type DeadlineGuard = ticker::Ticking;

    fn enable_deadlines() -> Result<Self::DeadlineGuard> {
        ticker::Ticking::start()
    }

    #[inline(always)]
    fn surely_has_stack(bytes: usize) -> bool {
        crate::stack::has(bytes)
    }

    #[inline(always)]
    fn execute(&mut self, target: Target, args: &[u64]) -> Result<u64> {
        let (func, params) = match target {
            Target::Export(index) => match self.data().functions.get(index as usize) {
                Some(Some(known)) => *known,
                // This takes a lock of the engine's.
                _ => without_fork(|| look_up(self, index as usize))?,
            },
            Target::Table(index, signature) => table_entry(self, index, signature)?,
        };
        if args.len() != usize::from(params) {
            return Err(stop::wrong_arguments());
        }
        trap::prepare_thread();
        let mut slots = [const { MaybeUninit::uninit() }; MAX_PARAMS];
        slots[0].write(ValRaw::u64(0));
        for (slot, arg) in slots.iter_mut().zip(args) {
            slot.write(ValRaw::u64(*arg));
        }
        // SAFETY: the first slot and one for each argument are written. The function has a
        // `Shape`, so it takes that many numbers, for which any bits are valid, and returns at
        // most one.
        unsafe {
            let slots = slots[..args.len().max(1)].assume_init_mut();
            let result = match self.data().colouring {
                None => func.call_unchecked(self, slots),
                Some(_) => {
                    stripes::call(self.as_context_mut(), |store| func.call_unchecked(store, slots))
                }
            };
            result.map_err(trap::translate)?;
            Ok(slots[0].get_u64())
        }
    }
}

fn export(store: &mut impl HasStore, export: ModuleExport) -> Option<Extern> {
    store.data().instance?.get_module_export(store, &export)
}

fn stack_global(store: &mut impl HasStore) -> Option<wasmtime::Global> {
    export(store, store.data().program.stack_pointer?)?.into_global()
}

fn table(store: &mut impl HasStore) -> Result<Table> {
    let table = store.data().program.table.and_then(|table| export(store, table)?.into_table());
    table.ok_or_else(stop::no_table)
}

#[cold]
fn look_up(store: &mut impl HasStore, index: usize) -> Result<(Func, u8)> {
    let (name, found) = store.data().program.functions.get(index).copied().unwrap_or(("?", None));
    let function = found.and_then(|found| {
        let func = export(store, found)?.into_func()?;
        Some((func, Shape::of(&func.ty(&*store))?.params))
    });
    let function = function.ok_or_else(|| stop::no_function(name))?;
    let functions = &mut store.data_mut().functions;
    functions.resize(functions.len().max(index + 1), None);
    functions[index] = Some(function);
    Ok(function)
}

fn table_entry(store: &mut impl HasStore, index: u32, signature: &Signature) -> Result<(Func, u8)> {
    let Some(Ref::Func(Some(func))) = table(store)?.get(&mut *store, index.into()) else {
        return Err(GuestTrap::WildCall.into());
    };
    let ty = func.ty(&*store);
    match Shape::of(&ty) {
        Some(shape) if host_function::has_signature(&ty, signature) => Ok((func, shape.params)),
        _ => Err(GuestTrap::WrongType.into()),
    }
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        now: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.charge(to.saturating_sub(now))?)
    }

    fn table_growing(&mut self, now: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(self.charge(to.saturating_sub(now).saturating_mul(size_of::<usize>()))?)
    }
}
