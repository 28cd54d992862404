//! What the clones of a pool share, and how it starts and ends its instances.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracing::Span;

use super::Prepare;
use super::semaphore::Semaphore;
use super::snapshot::Snapshot;
use super::stats::PoolCounters;
use crate::backend::{self, OwnedInstance, Slots};
use crate::cancel::Cancel;
use crate::instance::Wraps;
use crate::sandbox::{InstanceSource, Permit, Setup};
use crate::{Error, ErrorKind, PoolOptions, Result, entry};

pub(super) struct PoolState {
    pub options: PoolOptions,
    /// The most memory that a slot holds.
    pub memory: usize,
    pub semaphore: Semaphore,
    pub slots: Box<dyn Slots>,
    pub snapshot: Option<Snapshot>,
    pub counters: PoolCounters,
}

impl PoolState {
    pub fn new<L: Wraps + ?Sized>(
        setup: &Setup,
        options: PoolOptions,
        prepare: Option<Prepare<'_, L>>,
    ) -> Result<Self> {
        let (model, snapshot) = Snapshot::take(setup, &options, prepare)?;
        let slots = backend::slots(setup.module, &options, model, snapshot.is_some())?;
        let (memory, semaphore) = (setup.limits.memory, Semaphore::new(options.capacity));
        Ok(Self { options, memory, semaphore, slots, snapshot, counters: PoolCounters::default() })
    }

    /// The caller must have acquired the semaphore, which the permit releases.
    pub fn permit(self: &Arc<Self>) -> Permit {
        Permit { source: self.clone(), span: tracing::debug_span!("instance") }
    }

    #[cold]
    pub fn full(&self) -> Error {
        let capacity = self.options.capacity;
        let message = format!("the pool is full: all of its {capacity} instances are in use");
        self.counters.refuse(Error::new(ErrorKind::Full, None, message))
    }
}

impl InstanceSource for PoolState {
    fn start(
        &self,
        span: &Span,
        setup: &Setup,
        cancel: Option<Arc<Cancel>>,
    ) -> Result<OwnedInstance> {
        let mut state = setup.state()?;
        state.cancel = cancel;
        if let Some(snapshot) = &self.snapshot {
            snapshot.restore(&mut state)?;
        }
        let mut instance = self.slots.take(state).map_err(|error| match error.kind() {
            ErrorKind::Full => self.counters.refuse(error),
            _ => error,
        })?;
        self.counters.instances.fetch_add(1, Relaxed);
        if self.snapshot.is_none() {
            entry::initialize(instance.context_mut())
                .inspect_err(|_| self.end(span, &mut instance))?;
        }
        Ok(instance)
    }

    fn end(&self, span: &Span, instance: &mut OwnedInstance) {
        if let Some(fault) = instance.context().fault() {
            self.counters.fault(span, fault);
        }
        let _reset = tracing::trace_span!(parent: span, "reset").entered();
        self.counters.resets.fetch_add(1, Relaxed);
        instance.vacate();
    }

    fn release(&self) {
        self.semaphore.release();
    }
}
