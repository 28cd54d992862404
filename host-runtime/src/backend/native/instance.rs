//! An instance of a native module.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use wasmify_mpk::__private::Stripe;
use wasmify_sfi_runtime::abi::Kind;
use wasmify_sfi_runtime::{
    self as sfi, Bounds, Embedder, Function, Growth, Instance, StartError, Stop, TableEntry, Trap,
    ValType, Watch,
};

use super::callback::Installable;
use super::program::{self, Program};
use crate::backend::BoxedMachine;
use crate::backend::handler::own_form;
use crate::backend::stop::{self, GuestTrap};
use crate::entry::Execute;
use crate::instance::{Machine, Signature, State, Target};
use crate::module::Module;
use crate::{Context, Error, Fault, Result, entry};

pub(crate) struct Native {
    state: State,
    pub(super) instance: Instance<Self>,
    pub(super) program: &'static Program,
    /// The handlers, in the order in which they were added to the instance.
    callbacks: Vec<Arc<dyn Installable>>,
    /// Why the host is stopping the guest.
    error: Option<Error>,
}

pub(crate) fn start(
    module: &'static Module,
    code: &'static sfi::Module,
    mut state: State,
) -> Result<BoxedMachine> {
    let program = Program::of(module, code)?;
    state.charge(code.first_size())?;
    let instance = Instance::new(code, program.level).map_err(not_started)?;
    let mut machine = Native::new(state, instance, program);
    machine.run_start()?;
    Ok(machine)
}

pub(super) fn not_started(error: StartError) -> Error {
    match error {
        StartError::Trap(trap) => guest_trap(trap).into(),
        StartError::Memory(_) => Error::no_address_space(error),
        _ => Error::setup(error),
    }
}

impl Native {
    /// The instance must be of the program's module and level, and have no host functions.
    pub(super) fn new(
        state: State,
        instance: Instance<Self>,
        program: &'static Program,
    ) -> Box<Self> {
        Box::new(Self { state, instance, program, callbacks: Vec::new(), error: None })
    }

    /// For an instance that has been reset, and whose table has lost them.
    #[inline]
    pub(super) fn forget_callbacks(&mut self) {
        self.callbacks.clear();
    }

    pub(super) fn run_start(&mut self) -> Result<()> {
        let Program { code, level, .. } = *self.program;
        if let Some(start) = code.start().and_then(|index| code.function(level, index)) {
            // SAFETY: a start function takes and returns nothing.
            entry::guarded(self, |machine| unsafe { machine.run(start, &[]) })?;
        }
        Ok(())
    }

    pub(super) fn into_instance(self) -> Instance<Self> {
        self.instance
    }

    /// # Safety
    ///
    /// The function must be this instance's, take as many numbers as `args` has, and return at most
    /// one. The call must be inside [`Execute::execute`] or [`entry::guarded`].
    #[inline(always)]
    unsafe fn run(&mut self, function: &Function, args: &[u64]) -> Result<u64> {
        let State { stack_base, limits, deadline, .. } = &self.state;
        let stack_limit = stack_base.map_or(usize::MAX, |base| base.saturating_sub(limits.stack));
        let bounds = Bounds { stack_limit, deadline: *deadline };
        // SAFETY: any bits are a valid number. The outermost call has found room on the stack for
        // the limit and for the host's reserve, which covers the guest's frames beyond the limit.
        match unsafe { sfi::call(self, function, args, bounds) } {
            Ok(()) => Ok(self.instance.words()[0]),
            Err(stop) => Err(self.explain(&stop)),
        }
    }

    #[cold]
    #[inline(never)]
    fn explain(&mut self, stop: &Stop) -> Error {
        let error = match stop.trap {
            Trap::Host => self.error.take(),
            Trap::Interrupted => self.state.check_deadline().err(),
            trap => Some(guest_trap(trap).into()),
        };
        let refused =
            || Fault::new(crate::FaultKind::Abort, "the system refused to resume the guest");
        stop::with_backtrace(error.unwrap_or_else(|| refused().into()), &stop.backtrace)
    }

    /// Keeps an error of the host's until the guest's frames are gone.
    #[inline(always)]
    pub(super) fn keep_error<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.error = Some(error)).ok()
    }

    fn table(&self) -> Result<usize> {
        self.program.table.ok_or_else(stop::no_table)
    }

    #[inline(never)]
    fn run_entry(&mut self, index: u32, signature: &Signature, args: &[u64]) -> Result<u64> {
        if args.len() != signature.params.len() {
            return Err(stop::wrong_arguments());
        }
        match self.instance.entry(self.table()?, index).ok_or(GuestTrap::WildCall)? {
            TableEntry::Guest(function)
                if program::has_signature(self.program.code.type_of(function), signature) =>
            {
                // SAFETY: the function has the signature, and that has numbers.
                unsafe { self.run(function, args) }
            }
            TableEntry::Host(position) if self.callbacks[position].signature() == signature => {
                // SAFETY: the callback is this machine's, and has the signature.
                unsafe { self.callbacks[position].clone().run(self, args.as_ptr()) }
            }
            _ => Err(GuestTrap::WrongType.into()),
        }
    }

    #[cold]
    fn unusable(&self, index: u32) -> Error {
        match self.program.functions.get(index as usize) {
            Some(Some(_)) => stop::wrong_arguments(),
            _ => {
                let name = self.program.module.exports().nth(index as usize).unwrap_or("?");
                stop::no_function(name)
            }
        }
    }
}

fn guest_trap(trap: Trap) -> GuestTrap {
    match trap {
        Trap::OutOfBounds => GuestTrap::OutOfBounds,
        Trap::StackOverflow => GuestTrap::StackOverflow,
        Trap::TableOutOfBounds => GuestTrap::WildCall,
        Trap::NullCall => GuestTrap::NullCall,
        Trap::BadSignature => GuestTrap::WrongType,
        Trap::DivisionByZero => GuestTrap::DivisionByZero,
        Trap::IntegerOverflow | Trap::BadConversion => GuestTrap::Overflow,
        Trap::Exception => GuestTrap::Exception,
        Trap::Unreachable | Trap::NullException | Trap::Host | Trap::Interrupted => {
            GuestTrap::Unreachable
        }
    }
}

// SAFETY: the instance is never replaced.
unsafe impl Embedder for Native {
    #[inline(always)]
    fn instance(&mut self) -> &mut Instance<Self> {
        &mut self.instance
    }

    fn import(&mut self, index: usize, words: &mut [u64]) -> bool {
        let (run, params) = self.program.imports[index];
        let outcome =
            entry::call_host(self, |machine| run(Context::new_mut(machine), &words[..params]));
        let Some(result) = self.keep_error(outcome) else { return false };
        words.iter_mut().take(1).for_each(|word| *word = result);
        true
    }

    fn grow(&mut self, bytes: usize) -> Growth {
        let outcome = self.state.charge(bytes);
        match self.keep_error(outcome) {
            Some(true) => Growth::Granted,
            Some(false) => Growth::Refused,
            None => Growth::Fatal,
        }
    }
}

impl Machine for Native {
    #[inline]
    fn state(&self) -> &State {
        &self.state
    }

    #[inline]
    fn state_mut(&mut self) -> &mut State {
        &mut self.state
    }

    fn memory(&self) -> (&[u8], &State) {
        (self.instance.memory(), &self.state)
    }

    fn memory_mut(&mut self) -> (&mut [u8], &mut State) {
        (self.instance.memory_mut(), &mut self.state)
    }

    fn grow(&mut self, bytes: usize) -> bool {
        self.state.try_charge(bytes) && self.instance.grow(bytes)
    }

    fn stripe(&self) -> Option<Stripe> {
        self.instance.stripe()
    }

    fn backtrace(&mut self) -> Vec<String> {
        self.instance.backtrace().into_iter().map(str::to_owned).collect()
    }

    fn has_export(&self, index: u32) -> bool {
        matches!(self.program.functions.get(index as usize), Some(Some(_)))
    }

    fn add_callback(&mut self, forms: &[&dyn Any]) -> Result<u32> {
        let handler = own_form::<dyn Installable>(forms);
        let table = self.table()?;
        let allowed = self.state.try_charge(size_of::<usize>());
        let index = allowed.then(|| handler.clone().install(self, table)).flatten();
        index.inspect(|_| self.callbacks.push(handler)).ok_or_else(stop::no_room_for_callback)
    }

    fn global(&mut self, name: &str) -> Option<u64> {
        let (ty, [bits, _]) =
            self.instance.global(self.program.code.export(Kind::Global, name)?)?;
        program::is_number(ty).then_some(bits)
    }

    fn set_global(&mut self, name: &str, bits: u64) -> Result<()> {
        let global = self.program.code.export(Kind::Global, name);
        let global = global.ok_or_else(|| stop::mismatch(&format!("the global `{name}`")))?;
        self.instance.set_global(global, bits);
        Ok(())
    }

    fn stack_pointer(&mut self) -> Option<u64> {
        let (ty, [bits, _]) = self.instance.global(self.program.stack_pointer?)?;
        (ty == ValType::I64).then_some(bits)
    }

    fn set_stack_pointer(&mut self, address: u64) {
        if let Some(global) = self.program.stack_pointer {
            self.instance.set_global(global, address);
        }
    }
}

impl Execute for Native {
    type DeadlineGuard = ();

    fn enable_deadlines() -> Result<()> {
        Watch::prepare().map_err(stop::no_deadline_thread)
    }

    #[inline(always)]
    fn surely_has_stack(bytes: usize) -> bool {
        sfi::has_stack(bytes)
    }

    #[inline(always)]
    fn execute(&mut self, target: Target, args: &[u64]) -> Result<u64> {
        match target {
            Target::Export(index) => match self.program.functions.get(index as usize) {
                // SAFETY: the program has only such functions, for the instance's level.
                Some(Some((function, params))) if *params == args.len() => unsafe {
                    self.run(function, args)
                },
                _ => Err(self.unusable(index)),
            },
            Target::Table(index, signature) => self.run_entry(index, signature, args),
        }
    }
}
