//! What a pool needs of a back end.

use std::any::Any;
use std::{fmt, io};

use wasmify_mpk::__private::FaultCount;

use crate::instance::{Machine, State};
use crate::{Context, Error, ErrorKind, Result};

/// A machine on the heap, as its owner holds it.
pub(crate) type BoxedMachine = Box<dyn OwnedMachine>;

/// A machine that borrows nothing, so that its back end can get the concrete type back.
pub(crate) trait OwnedMachine: Machine + Any + Send + Sync {}

impl<M: Machine + Any + Send + Sync> OwnedMachine for M {}

/// The memories of one pool. The pool, and not the back end, enforces the capacity.
pub(crate) trait Slots: Send + Sync {
    /// An instance with the memory, globals and tables that the pool's instances start with.
    fn take(&self, state: State) -> Result<OwnedInstance>;

    /// Gives back the memory of slots that have not been used since the last call.
    fn trim(&self);

    fn counts(&self) -> SlotCounts;
}

/// The back end's share of [`PoolStats`](crate::PoolStats).
pub(crate) struct SlotCounts {
    pub slots: usize,
    pub stripes: usize,
    pub retired: u64,
}

/// An instance, with its slot if it is a pool's. Dropping it vacates the slot, so that not even a
/// panic can leave a tenant's data there.
pub(crate) struct OwnedInstance {
    /// `None` once it has been vacated.
    machine: Option<BoxedMachine>,
    slot: Option<Box<dyn OccupiedSlot>>,
}

/// The back end's record of the slot that an instance is in.
pub(crate) trait OccupiedSlot: Send + Sync {
    /// Drops the instance that was in this slot, and leaves nothing of it for the next.
    fn vacate(self: Box<Self>, machine: BoxedMachine);

    /// About how many bytes the slot keeps resident, if the instance is one that can be rewound.
    fn footprint(&self, _machine: &dyn OwnedMachine) -> Option<usize> {
        None
    }

    /// Makes an instance that has a footprint as fresh as a new one, apart from its state. Gives the
    /// bytes that it starts with, and otherwise the instance must be dropped. `faults` is as for [`Pool::rewind`].
    ///
    /// [`Pool::rewind`]: crate::Pool::rewind
    fn rewind(
        &self,
        _machine: &mut dyn OwnedMachine,
        _faults: Option<FaultCount>,
    ) -> Option<usize> {
        None
    }
}

impl OwnedInstance {
    #[inline]
    pub fn new(machine: BoxedMachine, slot: Option<Box<dyn OccupiedSlot>>) -> Self {
        Self { machine: Some(machine), slot }
    }

    #[inline]
    pub fn context(&self) -> &Context {
        let Some(machine) = &self.machine else { unreachable!() };
        Context::new(&**machine)
    }

    #[inline]
    pub fn context_mut(&mut self) -> &mut Context {
        let Some(machine) = &mut self.machine else { unreachable!() };
        Context::new_mut(&mut **machine)
    }

    #[inline]
    pub fn footprint(&self) -> Option<usize> {
        self.slot.as_ref()?.footprint(self.machine.as_deref()?)
    }

    /// As [`OccupiedSlot::rewind`].
    #[inline]
    pub fn rewind(&mut self, faults: Option<FaultCount>) -> Option<usize> {
        self.slot.as_ref()?.rewind(self.machine.as_deref_mut()?, faults)
    }

    #[inline]
    pub fn vacate(&mut self) {
        if let (Some(machine), Some(slot)) = (self.machine.take(), self.slot.take()) {
            slot.vacate(machine);
        }
    }
}

impl Drop for OwnedInstance {
    fn drop(&mut self) {
        self.vacate();
    }
}

/// The error for a slot that the budget or the system has no room for.
#[cold]
pub(super) fn no_slot(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::QuotaExceeded | io::ErrorKind::OutOfMemory => no_room(error),
        _ => Error::setup(error),
    }
}

#[cold]
pub(super) fn no_room(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Full, None, format_args!("no room for an instance: {cause:#}"))
}
