//! A patched crate's module, and where its instances come from.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::Instance;
use super::settings::{self, Settings};
use crate::builder::builder;
use crate::drop_in::table::{Function, Kind};
use crate::module::Module;
use crate::poison::lock;
use crate::{Context, Error, ErrorKind, Limits, Pool, PoolOptions, Result, Sandbox};

const DEFAULT_MEMORY: usize = 1 << 30;
const DEFAULT_INSTANCES: usize = 8192;
/// Instances beyond the handles', for calls that have none. There is at most one a thread.
const FOR_CALLS: usize = 1024;
/// An instance starts with this much heap, and its slot keeps as many written bytes for the next.
const WARM: usize = 16 << 20;
/// With `reuse`: how many instances wait for their next use, and how often each is used.
const MAX_IDLE: usize = 64;
const MAX_USES: u32 = 1000;

/// A patched crate's module, with its settings and its instances.
pub struct Library {
    pub(crate) name: &'static str,
    module: Module,
    /// The settings of `wasmify.toml`.
    settings: Settings,
    supply: Mutex<Option<Arc<Supply>>>,
    /// How many instances handles hold.
    held: AtomicUsize,
}

/// Instances for one set of settings.
struct Supply {
    generation: u64,
    /// One for each kind of handle, and for each function without one. A wipe takes as long as its
    /// slot has pages, so a decoder must not inherit the slots of an encoder.
    pools: Mutex<Vec<(&'static str, Pool<Context>)>>,
    module: &'static Module,
    limits: Limits,
    memory: usize,
    instances: usize,
    reuse: bool,
    idle: Mutex<Vec<(Sandbox<Context>, u32)>>,
    /// The instance that calls of pure functions share.
    spare: Mutex<Option<Arc<Instance>>>,
}

/// A sandbox from a [`Supply`].
pub(super) struct Supplied {
    sandbox: Sandbox<Context>,
    uses: u32,
    /// Set if the instance may be used again.
    supply: Option<Arc<Supply>>,
    _reservation: Option<Reservation>,
}

/// Counts one instance in [`Library::held`] until it is dropped.
struct Reservation(&'static Library);

impl Library {
    /// `name` is the crate's.
    pub const fn new(name: &'static str, module: Module, settings: Settings) -> Self {
        Self { name, module, settings, supply: Mutex::new(None), held: AtomicUsize::new(0) }
    }

    /// An instance for a new handle, which counts against the limit on instances.
    pub(crate) fn instance_for(&'static self, kind: &Kind) -> Result<Arc<Instance>> {
        let supply = self.supply()?;
        let (held, reservation) = (self.held.fetch_add(1, Ordering::Relaxed), Reservation(self));
        if held >= supply.instances {
            let message = format!("handles hold all of the {} instances", supply.instances);
            return Err(Error::new(ErrorKind::Full, None, message));
        }
        Ok(Instance::new(Supplied { _reservation: Some(reservation), ..supply.take(kind.name)? }))
    }

    /// Runs a call that has no handle.
    pub(crate) fn with_instance<T>(
        &'static self,
        function: &Function,
        call: impl FnOnce(&Instance) -> Result<T>,
    ) -> Result<T> {
        let supply = self.supply()?;
        if !function.pure {
            return call(&Instance::new(supply.take(function.name)?));
        }
        let spare = lock(&supply.spare).take();
        let fresh = || supply.take("").map(|it| Instance::new(Supplied { supply: None, ..it }));
        let instance = spare.map_or_else(fresh, Ok)?;
        let result = call(&instance);
        if instance.is_alive() {
            lock(&supply.spare).get_or_insert(instance);
        }
        result
    }

    fn supply(&'static self) -> Result<Arc<Supply>> {
        let generation = settings::generation();
        let mut current = lock(&self.supply);
        if let Some(supply) = current.as_ref().filter(|it| it.generation == generation) {
            return Ok(supply.clone());
        }
        let settings = self.settings.in_force(self.name);
        let memory = Limits::new().memory(settings.memory.unwrap_or(DEFAULT_MEMORY)).memory;
        let instances = settings.instances.unwrap_or(DEFAULT_INSTANCES);
        // A slot must also have room for the caller's buffers, whatever their size.
        let limits = Limits { deadline: settings.deadline, ..Limits::new().memory(usize::MAX) };
        let (module, reuse) = (&self.module, settings.reuse == Some(true));
        let (pools, idle, spare) = Default::default();
        let supply =
            Supply { generation, pools, module, limits, memory, instances, reuse, idle, spare };
        Ok(current.insert(Arc::new(supply)).clone())
    }
}

impl Supply {
    fn pool(&self, purpose: &'static str) -> Result<Pool<Context>> {
        let mut pools = lock(&self.pools);
        if let Some((_, pool)) = pools.iter().find(|(other, _)| *other == purpose) {
            return Ok(pool.clone());
        }
        let options = PoolOptions::new(self.instances.saturating_add(FOR_CALLS))
            .heap(WARM.min(self.memory / 4))
            .keep_resident(WARM);
        let pool: Pool<Context> = builder(self.module).limits(self.limits.clone()).pool(options)?;
        pools.push((purpose, pool.clone()));
        Ok(pool)
    }

    fn take(self: &Arc<Self>, purpose: &'static str) -> Result<Supplied> {
        let used = if self.reuse { lock(&self.idle).pop() } else { None };
        let (mut sandbox, uses) = match used {
            Some(used) => used,
            None => (self.pool(purpose)?.try_get()?, 0),
        };
        if uses == 0 {
            sandbox.state_mut().limits.memory = self.memory;
        }
        Ok(Supplied { sandbox, uses, supply: self.reuse.then(|| self.clone()), _reservation: None })
    }
}

impl Supplied {
    #[inline]
    pub fn context(&mut self) -> &mut Context {
        &mut self.sandbox
    }

    /// Keeps the sandbox for another use, if the settings allow that.
    pub fn retire(self) {
        if let Some(supply) = self.supply.filter(|_| self.uses < MAX_USES) {
            let mut idle = lock(&supply.idle);
            if idle.len() < MAX_IDLE {
                idle.push((self.sandbox, self.uses + 1));
            }
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.held.fetch_sub(1, Ordering::Relaxed);
    }
}
