//! One engine with a pooling allocator, and the count of its slots.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use wasmify_mpk::__private::{Claim, Stripe};
use wasmtime::{Enabled, PoolingAllocationConfig, Store};

use super::super::engine::Profile;
use super::super::instance::{self, StoreData};
use super::super::program::Program;
use super::super::stripes;
use super::{SlabConfig, pages};
use crate::backend::slots::{no_room, no_slot};
use crate::backend::{BoxedMachine, OccupiedSlot, OwnedInstance};
use crate::instance::{Machine, State};
use crate::memory::WASM_PAGE;
use crate::poison::lock;
use crate::{Error, ErrorKind, Result};

/// Wasmtime's reservation for a memory, and its guard region.
const REACH: u64 = (4 << 30) + (32 << 20);
/// Room in a table for callbacks.
const CALLBACKS: usize = 16_384;
/// An engine's own mappings: its code, its tables and its guard regions.
const ENGINE_MAPPINGS: usize = 16;
/// How often to try for a slot that is known to be free. Wasmtime gives each new store the next
/// colour, even if all slots of that colour are taken. It also searches a large slab shard by
/// shard, and can miss a free slot.
const ATTEMPTS: usize = 1000;
/// Wasmtime splits a slab of at least this many memories into a shard for each CPU. One slot may
/// have two memories.
const SHARDED_FROM: usize = 128;

pub struct Slab {
    config: Arc<SlabConfig>,
    program: Arc<Program>,
    pub profile: Profile,
    pub count: usize,
    /// The size of the module's initial memory, which Wasmtime maps its image into.
    initial: usize,
    used: AtomicUsize,
    /// The most slots in use at once since the last trim.
    peak: AtomicUsize,
    /// The most slots in use at once since idle slots last gave their pages back.
    warm: AtomicUsize,
    /// One of its slots is in an unknown state, and Wasmtime cannot be told which.
    retired: AtomicBool,
    /// Instances whose slots could not be wiped. Keeping them stops Wasmtime from reusing those
    /// slots.
    stuck: Mutex<Vec<BoxedMachine>>,
    /// Whether it has ever held an instance.
    proven: AtomicBool,
    _claim: Claim,
}

/// The right to one of a slab's slots. It must outlive the store that is in it.
pub struct Reservation {
    slab: Arc<Slab>,
    stripe: Option<Stripe>,
}

pub enum Attempt<T = OwnedInstance> {
    Done(T),
    /// Wasmtime has lost the slot, after a destructor panicked. The state comes back for an attempt
    /// in another slab.
    Lost(Box<State>),
}

impl Slab {
    pub fn new(config: &Arc<SlabConfig>, profile: Profile, count: usize) -> Result<Arc<Self>> {
        let ordinary = Program::of(config.module, profile).map_err(Error::setup)?;
        let needs = ordinary.instances.module().resources_required();
        let elements = needs.max_initial_table_size.unwrap_or(0) as usize + CALLBACKS;
        let memories =
            count * (needs.num_memories as usize + usize::from(config.info.has_exceptions));
        let tables = count * needs.num_tables as usize;

        let keys = config.stripes.map_or(1, |stripes| stripes.count());
        let stride = REACH.div_ceil(keys.min(count) as u64).max(slot_size(config) as u64);
        let bytes = (memories as u64 - 1) * stride + REACH + (tables * elements * 8) as u64;
        // A memory takes four mappings: zeros, the image, zeros and the closed rest. An overlay
        // splits one of them into three.
        let each =
            if config.restore.as_ref().is_some_and(|it| it.mapped().is_some()) { 6 } else { 4 };
        let claim = Claim::new(bytes, memories * each + ENGINE_MAPPINGS).map_err(no_slot)?;

        // Without `PAGEMAP_SCAN`, Wasmtime would write to all pages that it keeps, touched or not.
        let scans = config.may_scan && PoolingAllocationConfig::is_pagemap_scan_available();
        let keep = if scans { config.keep_resident.min(slot_size(config)) } else { 0 };
        let mut pooling = PoolingAllocationConfig::new();
        pooling
            .total_core_instances(count as u32)
            .total_gc_heaps(if config.info.has_exceptions { count as u32 } else { 0 })
            .total_memories(memories as u32)
            .total_tables(tables as u32)
            .max_memories_per_module(needs.num_memories)
            .max_tables_per_module(needs.num_tables)
            .max_unused_warm_slots(memories as u32)
            .max_core_instance_size(1 << 30)
            .max_memory_size(slot_size(config))
            .table_elements(elements)
            .linear_memory_keep_resident(keep)
            .table_keep_resident(64 << 10)
            .pagemap_scan(if scans { Enabled::Auto } else { Enabled::No })
            .memory_protection_keys(if keys > 1 { Enabled::Yes } else { Enabled::No })
            .max_memory_protection_keys(keys);
        let engine = stripes::keeping_rights(config.stripes, || profile.pooled_engine(pooling));
        let engine = engine.map_err(no_room)?;
        let slab = Arc::new(Self {
            config: config.clone(),
            program: ordinary.copy_to(&engine, config.module).map_err(Error::setup)?,
            profile,
            count,
            initial: needs.max_initial_memory_size.unwrap_or(0) as usize * WASM_PAGE,
            used: 0.into(),
            peak: 0.into(),
            warm: 0.into(),
            retired: false.into(),
            stuck: Mutex::default(),
            proven: false.into(),
            _claim: claim,
        });
        if config.stripes.is_some() {
            // Wasmtime maps a slot's image on its first use, and colours it a moment later. That
            // must be over before any neighbour runs.
            slab.release_idle(count)?;
        }
        Ok(slab)
    }

    pub fn reserve(self: &Arc<Self>) -> Option<Reservation> {
        let reservation = self.take_slot()?;
        let used = self.used.load(Relaxed);
        if used > self.peak.load(Relaxed) {
            self.peak.fetch_max(used, Relaxed);
            self.warm.fetch_max(used, Relaxed);
        }
        Some(reservation)
    }

    fn take_slot(self: &Arc<Self>) -> Option<Reservation> {
        let one_more = |used| (used < self.count && !self.is_retired()).then_some(used + 1);
        self.used.fetch_update(SeqCst, SeqCst, one_more).ok()?;
        Some(Reservation { slab: self.clone(), stripe: None })
    }

    pub fn warm(&self) -> usize {
        self.warm.load(Relaxed)
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(SeqCst)
    }

    /// Whether it has had no tenant since the last trim.
    pub fn is_unused(&self) -> bool {
        self.peak.load(Relaxed) == 0 || self.is_retired()
    }

    pub fn trim(self: &Arc<Self>) {
        let used = self.used.load(SeqCst);
        let (peak, warm) = (self.peak.swap(used, Relaxed), self.warm());
        if peak < warm {
            // Wasmtime hands out the slots that were used last, but only within a colour and a shard.
            let is_one_list = self.config.stripes.is_none() && 2 * self.count < SHARDED_FROM;
            let idle = if is_one_list { warm } else { self.count };
            if self.release_idle(idle.saturating_sub(used)).is_ok() {
                self.warm.store(peak.max(self.peak.load(Relaxed)), Relaxed);
            }
        }
    }

    /// Makes up to `count` free slots give their pages back. Wasmtime shows a slot's memory only to
    /// an instance, so this starts one in each.
    fn release_idle(self: &Arc<Self>, count: usize) -> Result<()> {
        let mut held = Vec::new();
        for reservation in std::iter::from_fn(|| self.take_slot()).take(count) {
            let state = State::new(self.config.limits.clone());
            let Attempt::Done(mut store) = reservation.store(state)? else { break };
            // SAFETY: `Slab::new` has configured the allocator with slots of this size.
            unsafe { pages::release(store.memory_mut().0, slot_size(&self.config)) };
            held.push((store, reservation));
        }
        Ok(())
    }

    fn retire(&self) {
        self.retired.store(true, SeqCst);
        self.config.retired.fetch_add(1, Relaxed);
        tracing::error!("a slot cannot be wiped, and is retired");
    }
}

fn slot_size(config: &SlabConfig) -> usize {
    config.limits.largest_memory().next_multiple_of(WASM_PAGE)
}

impl Reservation {
    /// An instance in the snapshot's state.
    pub fn instantiate(mut self, state: State) -> Result<Attempt> {
        let mut store = match self.store(state)? {
            Attempt::Done(store) => store,
            Attempt::Lost(state) => return Ok(Attempt::Lost(state)),
        };
        let config = &self.slab.config;
        let restored = stripes::of(&mut store).and_then(|stripe| {
            self.stripe = stripe;
            config.restore.as_ref().map_or(Ok(()), |restore| restore.apply(&mut store, stripe))
        });
        let instance = OwnedInstance::new(store, Some(Box::new(self)));
        restored.map(|()| Attempt::Done(instance))
    }

    fn store(&self, mut state: State) -> Result<Attempt<Box<Store<StoreData>>>> {
        let Slab { config, program, proven, .. } = &*self.slab;
        for _ in 0..ATTEMPTS {
            let mut store = instance::store(program.clone(), state, config.stripes);
            match instance::populate(&mut store) {
                Ok(()) if proven.load(Relaxed) => return Ok(Attempt::Done(store)),
                Ok(()) => {
                    proven.store(true, Relaxed);
                    return Ok(Attempt::Done(store));
                }
                Err(error) if error.kind() == ErrorKind::Full => state = instance::abandon(*store),
                Err(error) => return Err(error),
            }
        }
        if !proven.load(Relaxed) {
            return Err(Error::setup("the module needs more than a slot of a pool has"));
        }
        self.slab.retire();
        Ok(Attempt::Lost(Box::new(state)))
    }

    /// Undoes a mapping of ours over a part of the memory, and says whether it could.
    fn clear(&self, memory: &mut [u8], part: Range<usize>) -> bool {
        let pages = memory.get_mut(part.clone()).filter(|_| part.start >= self.slab.initial);
        pages.is_some_and(|pages| pages::clear(pages, self.stripe).is_ok())
    }
}

impl OccupiedSlot for Reservation {
    fn vacate(self: Box<Self>, mut machine: BoxedMachine) {
        let (memory, state) = machine.memory_mut();
        let overlay = self.slab.config.restore.as_ref().and_then(|restore| restore.mapped());
        // A memory that could not grow to the snapshot's size has no overlay.
        let overlay = overlay.filter(|overlay| overlay.end <= memory.len());
        if overlay.into_iter().chain(state.remapped.take()).all(|part| self.clear(memory, part)) {
            drop(machine);
        } else {
            self.slab.retire();
            lock(&self.slab.stuck).push(machine);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.slab.used.fetch_sub(1, SeqCst);
    }
}
