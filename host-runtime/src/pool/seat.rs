//! A sandbox's part of a pool's capacity.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracing::Span;

use super::Shared;
use crate::backend::Occupied;
use crate::cancel::Cancel;
use crate::sandbox::Setup;
use crate::{ErrorKind, Result, call};

/// The right to one instance at a time. Dropping it wipes that instance, and only then lets the
/// next caller in.
pub(crate) struct Seat {
    shared: Arc<Shared>,
    /// Lasts as long as the seat.
    pub span: Span,
}

impl Seat {
    /// The caller must have entered the pool's gate.
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, span: tracing::debug_span!("instance") }
    }

    /// An instance in the snapshot's state.
    pub fn start(&self, setup: &Setup, cancel: Option<Arc<Cancel>>) -> Result<Occupied> {
        let Shared { slots, snapshot, counters, .. } = &*self.shared;
        let mut state = setup.state()?;
        state.cancel = cancel;
        if let Some(snapshot) = snapshot {
            snapshot.restore(&mut state)?;
        }
        let mut occupied = slots.take(state).map_err(|error| match error.kind() {
            ErrorKind::Full => counters.refuse(error),
            _ => error,
        })?;
        counters.instances.fetch_add(1, Relaxed);
        if snapshot.is_none()
            && let Err(error) = call::initialize(occupied.context_mut())
        {
            self.end(&mut occupied);
            return Err(error);
        }
        Ok(occupied)
    }

    /// Wipes an instance that [`start`](Self::start) gave.
    pub fn end(&self, occupied: &mut Occupied) {
        let counters = &self.shared.counters;
        if let Some(fault) = occupied.context().fault() {
            counters.fault(&self.span, fault);
        }
        let _reset = tracing::trace_span!(parent: &self.span, "reset").entered();
        counters.resets.fetch_add(1, Relaxed);
        occupied.vacate();
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.shared.gate.leave();
    }
}
