//! Pools on the native back end. An instance is wiped in place, and waits for its next tenant.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use wasmify_mpk::__private::{Arena, FaultCount, Stripes};
use wasmify_sfi_runtime::{Instance, Snapshot};

use super::idle::Idle;
use super::instance::{Native, not_started};
use super::program::Program;
use crate::backend::slots::{OwnedMachine, no_slot};
use crate::backend::{BoxedMachine, OccupiedSlot, OwnedInstance, SlotCounts, Slots};
use crate::instance::{Machine, State};
use crate::memory::offset_of;
use crate::{PoolOptions, Result};

/// Most calls use no more than this much of the C stack.
const HOT_STACK: usize = 64 << 10;

struct NativeSlots {
    program: &'static Program,
    snapshot: Snapshot,
    /// Whether the snapshot is from before the module's start function.
    unstarted: bool,
    keep_resident: usize,
    arena: Arena,
    idle: Idle<(Instance<Native>, Arc<()>)>,
    /// Each slot holds a clone of this, so the reference count is one more than their number.
    slots: Arc<()>,
    retired: AtomicU64,
}

/// The slot of an instance that is in use, which returns to this pool.
struct PooledSlot(Arc<NativeSlots>, Arc<()>);

/// The slots of a pool. If `prepared`, the pool's set-up has run in `model`, and every instance
/// starts in its state.
pub(crate) fn slots(
    options: &PoolOptions,
    model: BoxedMachine,
    prepared: bool,
) -> Result<Box<dyn Slots>> {
    let mut model = into_native(model);
    let stack_top = model.stack_pointer().map_or(0, offset_of).min(model.memory().0.len());
    let first_used = stack_top.saturating_sub(HOT_STACK);
    let (program, source) = (model.program, prepared.then_some(&model.instance));
    let stripes = options.mpk.choose(Stripes::get)?;
    let most = model.state().limits.largest_memory();
    Ok(Box::new(Arc::new(NativeSlots {
        program,
        snapshot: Snapshot::new(program.code, program.level, source).map_err(not_started)?,
        unstarted: !prepared,
        keep_resident: options.keep_resident,
        arena: Arena::new(
            wasmify_sfi_runtime::abi::REACH as usize,
            most,
            first_used,
            options.capacity,
            stripes,
        ),
        idle: Idle::new(options.capacity),
        slots: Arc::default(),
        retired: AtomicU64::new(0),
    })))
}

fn into_native(machine: BoxedMachine) -> Box<Native> {
    (machine as Box<dyn Any>).downcast().expect("native code has native instances")
}

impl Slots for Arc<NativeSlots> {
    fn take(&self, mut state: State) -> Result<OwnedInstance> {
        state.charge(self.snapshot.size())?;
        let (instance, count) = match self.idle.take() {
            Some(idle) => idle,
            None => (self.snapshot.instantiate(&self.arena).map_err(no_slot)?, self.slots.clone()),
        };
        if let Some(cancel) = &state.cancel {
            cancel.attach(instance.watch());
        }
        let mut machine = Native::new(state, instance, self.program);
        if self.unstarted {
            machine.run_start()?;
        }
        Ok(OwnedInstance::new(machine, Some(Box::new(PooledSlot(self.clone(), count)))))
    }

    fn trim(&self) {
        self.idle.trim();
    }

    fn counts(&self) -> SlotCounts {
        let stripes = Some(self.arena.geometry().colours).filter(|colours| *colours > 1);
        let (slots, retired) = (Arc::strong_count(&self.slots) - 1, self.retired.load(Relaxed));
        SlotCounts { slots, stripes: stripes.unwrap_or(0), retired }
    }
}

impl OccupiedSlot for PooledSlot {
    fn vacate(self: Box<Self>, machine: BoxedMachine) {
        let Self(pool, count) = *self;
        let mut machine = into_native(machine);
        if machine.state().remapped.is_some() {
            machine.instance.mark_remapped();
        }
        if machine.state().cancel.is_some() {
            machine.instance.renew_watch();
        }
        let mut instance = machine.into_instance();
        // SAFETY: this snapshot has made the instance, which this owns.
        match unsafe { pool.snapshot.reset(&mut instance, pool.keep_resident, None) } {
            Ok(()) => pool.idle.put((instance, count)),
            Err(error) => {
                pool.retired.fetch_add(1, Relaxed);
                tracing::error!(%error, "a slot cannot be wiped, and is retired");
            }
        }
    }

    #[inline]
    fn footprint(&self, machine: &dyn OwnedMachine) -> Option<usize> {
        let machine: &Native = (machine as &dyn Any).downcast_ref()?;
        let State { remapped, cancel, .. } = machine.state();
        let is_plain = !self.0.unstarted && remapped.is_none() && cancel.is_none();
        machine.instance.footprint().filter(|_| is_plain)
    }

    fn rewind(&self, machine: &mut dyn OwnedMachine, faults: Option<FaultCount>) -> Option<usize> {
        let NativeSlots { snapshot, keep_resident, .. } = &*self.0;
        self.footprint(machine)?;
        let machine: &mut Native = (machine as &mut dyn Any).downcast_mut()?;
        // SAFETY: this snapshot has made the instance, whose owner has it mutably and so is in no
        // call. The caller answers for the count.
        unsafe { snapshot.reset(&mut machine.instance, *keep_resident, faults) }.ok()?;
        machine.forget_callbacks();
        Some(snapshot.size())
    }
}
