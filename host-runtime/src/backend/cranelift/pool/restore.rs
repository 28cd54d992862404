//! Brings a new instance to the state of the user's snapshot.
//!
//! Wasmtime knows only the module's own image. Pages of that which the set-up has changed are
//! copied, and so is a small heap. A large one is mapped, so that only its touched pages cost.

use std::ops::Range;

use wasmify_mpk::__private::Stripe;
use wasmtime::Store;

use super::super::instance::{self, StoreData};
use super::module_info::ModuleInfo;
use super::pages::Overlay;
use crate::backend::slots::no_slot;
use crate::instance::{Machine, State};
use crate::module::Module;
use crate::wasi::Wasi;
use crate::{Error, Result};

const PIECE: usize = 4096;
/// A heap with more changed bytes than this is mapped. Copying this much takes as long as mapping
/// it and touching a few pages.
const MOST_COPIED: usize = 512 << 10;

pub struct Restore {
    size: usize,
    copied: Vec<(usize, Box<[u8]>)>,
    /// The overlay for everything above the module's initial memory, with the offset at which it
    /// starts.
    mapped: Option<(usize, Overlay)>,
    globals: Vec<(&'static str, u64)>,
}

impl Restore {
    pub fn new(module: &Module, info: &ModuleInfo, model: &mut dyn Machine) -> Result<Self> {
        let names = info.globals.as_deref().ok_or_else(|| {
            Error::setup("the module hides a mutable global: run `wasmify build` again")
        })?;
        let mut state = State::new(model.state().limits.clone());
        Wasi::grant(&mut state, Wasi::granted(model.state()));
        let mut fresh = instance::start(module, state)?;
        let mut globals = Vec::new();
        for name in names {
            let bits = model.global(name).ok_or_else(|| {
                Error::setup(format_args!("a snapshot cannot hold the global `{name}`"))
            })?;
            globals.extend((fresh.global(name) != Some(bits)).then_some((*name, bits)));
        }

        let (memory, before) = (model.memory().0, fresh.memory().0);
        let differs = |at: &usize| {
            memory[*at..][..PIECE] != *before.get(*at..at + PIECE).unwrap_or(&[0; PIECE])
        };
        let mut changed: Vec<_> = (0..memory.len()).step_by(PIECE).filter(differs).collect();
        let initial = changed.partition_point(|at| *at < before.len());
        let mut mapped = None;
        if (changed.len() - initial) * PIECE > MOST_COPIED
            && let Some(overlay) = Overlay::new(&memory[before.len()..])
        {
            changed.truncate(initial);
            mapped = Some((before.len(), overlay));
        }
        let runs = changed.chunk_by(|one, next| one + PIECE == *next);
        let copied = runs.map(|run| (run[0], memory[run[0]..][..run.len() * PIECE].into()));
        Ok(Self { size: memory.len(), copied: copied.collect(), mapped, globals })
    }

    /// The part of memory that [`apply`](Self::apply) may map something over.
    pub fn mapped(&self) -> Option<Range<usize>> {
        self.mapped.as_ref().map(|(start, _)| *start..self.size)
    }

    pub fn apply(&self, store: &mut Store<StoreData>, stripe: Option<Stripe>) -> Result<()> {
        instance::grow_to(store, self.size)?;
        self.globals.iter().try_for_each(|(name, bits)| store.set_global(name, *bits))?;
        let memory = store.memory_mut().0;
        for (at, bytes) in &self.copied {
            memory[*at..][..bytes.len()].copy_from_slice(bytes);
        }
        match &self.mapped {
            Some((start, overlay)) => overlay.map(&mut memory[*start..], stripe).map_err(no_slot),
            None => Ok(()),
        }
    }
}
