//! Instances that are brought back to one state again and again.

use std::io;
use std::sync::Arc;

use wasmify_mpk::__private::{Arena, FaultCount, Image};

use crate::abi::{Level, Module, REACH, ValType};
use crate::instance::cell;
use crate::memory::Memory;
use crate::{Embedder, Instance, StartError, host};

/// A table keeps room for this many entries that a tenant has added.
const SPARE_ENTRIES: usize = 512;

/// Memory and globals as one instance had them, with the module's own tables and segments.
///
/// It holds no reference but to the module's functions, so it outlives that instance's host
/// functions.
pub struct Snapshot {
    module: &'static Module,
    level: Level,
    image: Arc<Image>,
    cells: Vec<[u64; 2]>,
    tables: Vec<Vec<u64>>,
    dropped_data: Vec<bool>,
    dropped_elements: Vec<bool>,
}

impl Snapshot {
    /// A snapshot with the memory and the numeric globals of `model`. Without a model, it is of a
    /// new instance whose start function has not run.
    pub fn new<E: Embedder>(
        module: &'static Module,
        level: Level,
        model: Option<&Instance<E>>,
    ) -> Result<Self, StartError> {
        let fresh = Instance::<E>::new(module, level)?;
        let model = model.unwrap_or(&fresh);
        assert!(std::ptr::eq(model.module(), module), "the model is of another module");
        // SAFETY: the instance has that many cells.
        let read = |index| unsafe { cell(fresh.header, index).read() };
        let mut cells: Vec<_> = (0..module.cells).map(read).collect();
        let globals = cells.iter_mut().skip(module.words / 2);
        for (cell, (ty, words)) in globals.zip((0..).map_while(|at| model.global(at))) {
            if !matches!(ty, ValType::FuncRef | ValType::ExternRef | ValType::ExnRef) {
                *cell = words;
            }
        }
        let state = fresh.state();
        Ok(Self {
            module,
            level,
            image: Arc::new(Image::new(model.memory())),
            cells,
            tables: state.tables.iter().map(|table| table.entries().to_vec()).collect(),
            dropped_data: state.dropped_data.clone(),
            dropped_elements: state.dropped_elements.clone(),
        })
    }

    /// The bytes of memory and tables that its instances start with.
    pub fn size(&self) -> usize {
        self.module.first_size() - self.module.memory[0] + self.image.size()
    }

    /// Makes an instance in a slot of `arena`, which must cover the [`REACH`].
    pub fn instantiate<E: Embedder>(&self, arena: &Arena) -> io::Result<Instance<E>> {
        let (geometry, reach) = (arena.geometry(), REACH as usize);
        assert!(geometry.stride * geometry.colours >= reach, "the slots lie too close together");
        let memory = Memory::in_slot(arena.take(self.image.clone())?);
        let mut instance = Instance::blank(self.module, self.level, memory);
        self.restore(&mut instance);
        Ok(instance)
    }

    /// Brings an instance back to the snapshot, so that nothing of its past remains. Up to `keep`
    /// bytes of its written pages stay resident. After an error it must not be used, except for
    /// another reset.
    ///
    /// # Safety
    ///
    /// [`instantiate`](Self::instantiate) of this snapshot must have made the instance, and no call
    /// may be running. With `faults`, only this thread may have used the instance since its last
    /// reset, and the count must be from after that use.
    pub unsafe fn reset<E>(
        &self,
        instance: &mut Instance<E>,
        keep: usize,
        faults: Option<FaultCount>,
    ) -> io::Result<()> {
        // SAFETY: views borrow the instance, which this has mutably.
        unsafe { instance.state_mut().memory.wipe(keep, faults) }?;
        self.restore(instance);
        // No table refers to them any more.
        instance.state_mut().callbacks.clear();
        Ok(())
    }

    /// The instance must be of this module and level, and its memory must show the image.
    fn restore<E>(&self, instance: &mut Instance<E>) {
        let (header, state) = (instance.header, instance.state_mut());
        state.dropped_data.copy_from_slice(&self.dropped_data);
        state.dropped_elements.copy_from_slice(&self.dropped_elements);
        for (table, original) in state.tables.iter_mut().zip(&self.tables) {
            table.change(|entries| {
                entries.clone_from(original);
                entries.shrink_to(original.len() + SPARE_ENTRIES);
            });
        }
        // SAFETY: this has the instance mutably, and it has as many cells.
        unsafe {
            cell(header, 0).copy_from_nonoverlapping(self.cells.as_ptr(), self.cells.len());
            ((*header).callee, (*header).callback) = (std::ptr::null(), host::run_nothing);
            (*header).memory_len = self.image.size();
        }
    }
}

impl<E> Instance<E> {
    /// About how many bytes its slot keeps resident after a reset, if it is in a slot.
    #[inline]
    pub fn footprint(&self) -> Option<usize> {
        self.state().memory.footprint()
    }

    /// Records that other pages have been mapped into its memory, which a reset then maps anew.
    pub fn mark_remapped(&mut self) {
        self.state_mut().memory.mark_remapped();
    }

    /// Gives the instance a new [`watch`](Self::watch), so that holders of the old one cannot
    /// cancel its later calls.
    pub fn renew_watch(&mut self) {
        self.state_mut().watch = Arc::default();
    }
}
