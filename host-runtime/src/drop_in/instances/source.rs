//! One pool of a patched crate, under one set of settings.

use std::sync::{Arc, Mutex};

use wasmify_mpk::__private::{FaultCount, without_fork};

use super::residents::has_plenty_of_room;
use super::settings::Settings;
use super::spares::{self, Wipe};
use crate::builder::builder;
use crate::module::Module;
use crate::poison::lock;
use crate::{Context, Error, ErrorKind, Limits, Pool, PoolOptions, Result, Sandbox};

/// An instance starts with this much heap, and its slot keeps as many written bytes for the next.
const WARM: usize = 16 << 20;
/// With `reuse`: how many instances wait for their next use, and how often each is used.
const MAX_IDLE: usize = 64;
const MAX_USES: u32 = 1000;

/// Tells the sources of all libraries apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key {
    pub(super) library: usize,
    /// The generation of the settings.
    pub(super) generation: u64,
    pub(super) purpose: Purpose,
}

/// What a source's sandboxes are for. A wipe takes as long as its slot has pages, so a decoder must
/// not inherit the slots of an encoder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Pure,
    /// The kind of handle, or the function without one, whose table has this address.
    Table(usize),
    /// They start from the snapshot that has this number.
    Prepared(u64),
}

pub(crate) struct Source {
    pub(super) key: Key,
    pool: Pool<Context>,
    pub(super) settings: Settings,
    /// Whether sandboxes may wait for their next use outside the pool.
    pub(super) has_room: bool,
    /// With `reuse`, those that wait, each with how often it has been used.
    idle: Mutex<Vec<(Sandbox<Context>, u32)>>,
}

/// A sandbox that is out of its pool.
pub(super) struct Taken {
    pub sandbox: Sandbox<Context>,
    pub source: Arc<Source>,
    /// How often it has been used since its last wipe.
    uses: u32,
}

/// Code that runs once, and leaves the state in which all of a source's sandboxes start.
pub(super) type Prepare<'a> = &'a mut dyn FnMut(&mut Context) -> Result<()>;

impl Source {
    pub(super) fn new(
        key: Key,
        module: &'static Module,
        settings: Settings,
        prepare: Option<Prepare<'_>>,
    ) -> Result<Arc<Self>> {
        // A slot must also have room for the caller's buffers, whatever their size.
        let limits = Limits { deadline: settings.deadline, ..Limits::new().memory(usize::MAX) };
        let (most, builder) = (limits.memory, builder(module).limits(limits));
        let options = PoolOptions::new(u32::MAX as usize).heap(WARM.min(memory(settings) / 4));
        let options = PoolOptions { may_lose_descriptors: true, ..options.keep_resident(WARM) };
        let pool = match prepare {
            None => builder.pool(options),
            Some(prepare) => builder
                .pool_with(options, |cx: &mut Context| {
                    cx.state_mut().limits.memory = memory(settings);
                    prepare(cx).map(|()| cx.state_mut().limits.memory = most)
                })
                .map(|(pool, ())| pool),
        };
        let pool = pool.map_err(|error| match error.kind() {
            ErrorKind::Limit => Error::no_address_space("the system has no room for a heap"),
            _ => error,
        })?;
        let (has_room, idle) = (has_plenty_of_room(), Mutex::default());
        Ok(Arc::new(Self { key, pool, settings, has_room, idle }))
    }

    pub(super) fn take(self: Arc<Self>) -> Result<Box<Taken>> {
        match self.reuses().then(|| lock(&self.idle).pop()).flatten() {
            Some((sandbox, uses)) => Ok(Box::new(Taken { sandbox, source: self, uses })),
            None => self.take_fresh(),
        }
    }

    pub(super) fn take_fresh(self: Arc<Self>) -> Result<Box<Taken>> {
        let mut sandbox = self.pool.try_get()?;
        sandbox.state_mut().limits.memory = memory(self.settings);
        Ok(Box::new(Taken { sandbox, source: self, uses: 0 }))
    }

    #[inline]
    fn reuses(&self) -> bool {
        self.settings.reuse == Some(true) && self.has_room && self.key.purpose != Purpose::Pure
    }
}

impl Taken {
    /// Gives the sandbox back. `wipe` is `None` if other threads have used it. Unless it
    /// `is_reusable`, not even `reuse` saves it from a wipe.
    #[inline]
    pub fn retire(self: Box<Self>, is_reusable: bool, wipe: Option<Wipe>) {
        let left = match wipe {
            Some(wipe) if self.source.has_room && !self.source.reuses() => spares::keep(self, wipe),
            _ => Some(self),
        };
        if let Some(taken) = left {
            without_fork(move || taken.give_back(is_reusable));
        }
    }

    /// As [`Pool::rewind`].
    #[inline]
    pub fn rewind(&mut self, faults: Option<FaultCount>) -> bool {
        let is_fresh = self.source.pool.rewind(&mut self.sandbox, faults);
        self.sandbox.state_mut().limits.memory = memory(self.source.settings);
        is_fresh
    }

    fn give_back(self, is_reusable: bool) {
        let Self { sandbox, source, uses } = self;
        if is_reusable && source.reuses() && uses < MAX_USES && sandbox.fault().is_none() {
            let mut idle = lock(&source.idle);
            if idle.len() < MAX_IDLE {
                idle.push((sandbox, uses + 1));
            }
        }
    }
}

#[inline]
fn memory(settings: Settings) -> usize {
    Limits::new().memory(settings.memory.unwrap_or(usize::MAX)).memory
}
