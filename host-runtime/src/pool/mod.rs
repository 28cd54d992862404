//! Pools: instances that are used once each, in memory that is used again and again. This file has
//! the public `Pool`. The slots are the back end's.
//!
//! - A *tenant* is whoever has an instance, from its checkout until it is dropped.
//! - To *wipe* a slot is to remove everything that its last tenant has left there.
//! - The *model* is the instance that a pool's set-up runs in, and the *snapshot* is its state
//!   afterwards. Every instance starts in that state.
//! - To *trim* a pool is to give the memory of its idle slots back to the system.
//!
//! | File | Its job |
//! |---|---|
//! | `state.rs` | What clones of a pool share. It starts and ends instances. |
//! | `semaphore.rs` | Bounds the number of instances, and queues callers. |
//! | `snapshot.rs` | The host's side of a snapshot. |
//! | `stats.rs` | Counters and traces. |
//! | `trimmer.rs` | The thread that trims all pools. |
//! | `lease.rs` | Instances for tokio tasks. |

#[cfg(feature = "tokio")]
mod lease;
mod semaphore;
mod snapshot;
mod state;
mod stats;
mod trimmer;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[cfg(feature = "tokio")]
pub use lease::Lease;
pub use stats::PoolStats;
pub(crate) use trimmer::release_idle_slots;
use wasmify_mpk::__private::FaultCount;

use self::state::PoolState;
use crate::canonical::Factory;
use crate::instance::Wraps;
use crate::sandbox::Setup;
use crate::{Accepts, Error, Limits, PoolOptions, Result, Sandbox};

/// Hands out instances that have never seen another tenant's data, and takes them back wiped.
///
/// [`Builder::pool`](crate::Builder::pool) makes one. A clone shares its slots and its capacity.
/// Dropping a sandbox returns its slot.
pub struct Pool<L: ?Sized> {
    shared: Arc<PoolState>,
    setup: Setup,
    library: PhantomData<fn(&L)>,
}

/// The user's code that prepares the model.
pub(crate) type Prepare<'a, L> = &'a mut dyn FnMut(&mut L) -> Result<()>;

impl<L: Wraps + ?Sized> Pool<L> {
    pub(crate) fn new(
        setup: Setup,
        options: PoolOptions,
        prepare: Option<Prepare<'_, L>>,
    ) -> Result<Self> {
        if options.capacity == 0 {
            return Err(Error::setup("a pool needs a capacity of at least 1"));
        }
        let shared = Arc::new(PoolState::new(&setup, options, prepare)?);
        trimmer::schedule(&shared)?;
        Ok(Self { shared, setup, library: PhantomData })
    }

    /// An instance. If the pool is full, this waits for one, in order of arrival.
    pub fn get(&self) -> Result<Sandbox<L>> {
        self.get_timeout(Duration::MAX)
    }

    /// An instance, or an error of the kind [`Full`](crate::ErrorKind::Full) at once.
    pub fn try_get(&self) -> Result<Sandbox<L>> {
        self.get_timeout(Duration::ZERO)
    }

    /// An instance, or an error of the kind [`Full`](crate::ErrorKind::Full) after `timeout`.
    pub fn get_timeout(&self, timeout: Duration) -> Result<Sandbox<L>> {
        let shared = &self.shared;
        let wait = || {
            let (_waiting, span) = shared.counters.wait();
            span.in_scope(|| shared.semaphore.acquire().block(Instant::now().checked_add(timeout)))
        };
        let admitted = shared.semaphore.try_acquire() || (!timeout.is_zero() && wait());
        if !admitted {
            return Err(shared.full());
        }
        let permit = shared.permit();
        Ok(Sandbox::new_in(permit.start(&self.setup, None)?, Some(permit), self.setup.module))
    }

    /// Makes one of the pool's sandboxes fresh where it is. Says whether it could, and otherwise the
    /// sandbox must be dropped. With `faults`, only this thread may have used the sandbox since it
    /// was fresh, and the count must be from after that use.
    pub(crate) fn rewind(&self, sandbox: &mut Sandbox<L>, faults: Option<FaultCount>) -> bool {
        let instance = &mut sandbox.raw.instance;
        let Some(snapshot) = &self.shared.snapshot else { return false };
        let Some(size) = instance.rewind(faults) else { return false };
        let state = instance.context_mut().state_mut();
        state.renew(&self.setup.limits);
        self.setup.attach(state).is_ok()
            && snapshot.restore(state).is_ok()
            && state.try_charge(size)
    }

    /// The same pool, for instances with other limits, such as one tenant's. Their memory cannot
    /// exceed the pool's own limit.
    pub fn with_limits(&self, limits: Limits) -> Result<Self> {
        let (wanted, most) = (limits.memory, self.shared.memory);
        if wanted > most {
            return Err(Error::setup(format_args!(
                "the memory limit of {wanted} bytes is above the pool's {most}; raise the pool's"
            )));
        }
        Ok(self.with(Setup { limits, ..self.setup.clone() }))
    }

    /// The same pool, for instances with these grants in place of the pool's own.
    #[cfg(feature = "grants")]
    pub fn with_grants(&self, grants: crate::Grants) -> Result<Self> {
        Ok(self.with(Setup { granted: Some(grants.check()?), ..self.setup.clone() }))
    }

    /// The same pool, for instances that call a clone of this host.
    #[must_use]
    pub fn with_host<H: Clone + Send + 'static>(&self, host: H) -> Self
    where
        L: Accepts<H>,
    {
        self.with(Setup { hosts: Some(Factory::cloning::<L, H>(host)), ..self.setup.clone() })
    }
}

impl<L: ?Sized> Pool<L> {
    /// What the pool holds and has done, with its clones.
    pub fn stats(&self) -> PoolStats {
        PoolStats::of(&self.shared)
    }

    fn with(&self, setup: Setup) -> Self {
        Self { shared: self.shared.clone(), setup, library: PhantomData }
    }
}

impl<L: ?Sized> Clone for Pool<L> {
    fn clone(&self) -> Self {
        self.with(self.setup.clone())
    }
}

impl<L: ?Sized> fmt::Debug for Pool<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (limits, stats) = (&self.setup.limits, self.stats());
        f.debug_struct("Pool").field("limits", limits).field("stats", &stats).finish()
    }
}
