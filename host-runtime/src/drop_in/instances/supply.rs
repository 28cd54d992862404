//! The sandboxes of one patched crate, under one set of settings.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::residents::has_plenty_of_room;
use super::settings::Settings;
use crate::builder::builder;
use crate::module::Module;
use crate::poison::lock;
use crate::{Context, Error, ErrorKind, Limits, Pool, PoolOptions, Result, Sandbox};

/// An instance starts with this much heap, and its slot keeps as many written bytes for the next.
const WARM: usize = 16 << 20;
/// With `reuse`: how many instances wait for their next use, and how often each is used.
const MAX_IDLE: usize = 64;
const MAX_USES: u32 = 1000;

pub(super) struct Supply {
    /// One for each kind of handle, and for each function without one. A wipe takes as long as its
    /// slot has pages, so a decoder must not inherit the slots of an encoder.
    pools: Mutex<Vec<(&'static str, Pool<Context>)>>,
    module: &'static Module,
    settings: Settings,
    reuses: bool,
    idle: Mutex<Vec<Used>>,
}

/// A sandbox that waits to be used again, its pool, and how often it has been used.
type Used = (Sandbox<Context>, Pool<Context>, u32);

/// Where a sandbox has come from.
pub(super) struct Origin {
    pub pool: Pool<Context>,
    uses: u32,
    /// Set if the sandbox may be used again.
    supply: Option<Arc<Supply>>,
    _reservation: Option<Reservation>,
}

/// How many instances a crate's handles hold, parked ones included.
pub(super) struct Held(AtomicUsize);

/// Counts one instance in [`Held`] until it is dropped.
pub(super) struct Reservation(&'static Held);

impl Supply {
    pub fn new(module: &'static Module, settings: Settings) -> Arc<Self> {
        let reuses = settings.reuse == Some(true) && has_plenty_of_room();
        Arc::new(Self { pools: Mutex::default(), module, settings, reuses, idle: Mutex::default() })
    }

    /// Counts one more instance of a handle, if the settings allow it.
    pub fn reserve(&self, held: &'static Held) -> Result<Reservation> {
        let (others, reservation) = (held.0.fetch_add(1, Ordering::Relaxed), Reservation(held));
        match self.settings.instances {
            Some(most) if others >= most => {
                let message = format!("handles hold all of the {most} instances that are allowed");
                Err(Error::new(ErrorKind::Full, None, message))
            }
            _ => Ok(reservation),
        }
    }

    pub fn take(self: &Arc<Self>, purpose: &'static str) -> Result<(Sandbox<Context>, Origin)> {
        let supply = self.reuses.then(|| self.clone());
        let (sandbox, pool, uses) = match supply.as_ref().and_then(|it| lock(&it.idle).pop()) {
            Some(used) => used,
            None => {
                let pool = self.pool(purpose)?;
                let mut sandbox = pool.try_get()?;
                sandbox.state_mut().limits.memory = self.memory();
                (sandbox, pool, 0)
            }
        };
        Ok((sandbox, Origin { pool, uses, supply, _reservation: None }))
    }

    fn memory(&self) -> usize {
        Limits::new().memory(self.settings.memory.unwrap_or(usize::MAX)).memory
    }

    fn pool(&self, purpose: &'static str) -> Result<Pool<Context>> {
        let mut pools = lock(&self.pools);
        if let Some((_, pool)) = pools.iter().find(|(other, _)| *other == purpose) {
            return Ok(pool.clone());
        }
        // A slot must also have room for the caller's buffers, whatever their size.
        let limits =
            Limits { deadline: self.settings.deadline, ..Limits::new().memory(usize::MAX) };
        let options = PoolOptions::new(u32::MAX as usize)
            .heap(WARM.min(self.memory() / 4))
            .keep_resident(WARM);
        let options = PoolOptions { may_lose_descriptors: true, ..options };
        let pool: Result<Pool<Context>> = builder(self.module).limits(limits).pool(options);
        let pool = pool.map_err(|error| match error.kind() {
            ErrorKind::Limit => Error::no_address_space("the system has no room for a heap"),
            _ => error,
        })?;
        pools.push((purpose, pool.clone()));
        Ok(pool)
    }
}

impl Origin {
    /// The same origin, which holds the reservation for as long as its instance lives.
    pub fn with(self, reservation: Option<Reservation>) -> Self {
        Self { _reservation: reservation, ..self }
    }

    pub fn without_reuse(self) -> Self {
        Self { supply: None, ..self }
    }

    /// Keeps the sandbox for another use, if the settings allow that.
    pub fn retire(self, sandbox: Sandbox<Context>) {
        if let Some(supply) = self.supply.filter(|_| self.uses < MAX_USES) {
            let mut idle = lock(&supply.idle);
            if idle.len() < MAX_IDLE {
                idle.push((sandbox, self.pool, self.uses + 1));
            }
        }
    }
}

impl Held {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
