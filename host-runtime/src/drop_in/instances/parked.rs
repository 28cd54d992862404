//! An instance without a slot. A guest's addresses are offsets into its memory, so it can go on in
//! any other slot of its pool.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use wasmify_mpk::__private::{is_zero, page_size};

use crate::instance::{Machine, State};
use crate::memory::offset_of;
use crate::module::{Builtin, hidden_global};
use crate::{Context, Error, Result};

/// Memory is saved in chunks of this size, and those that are all zeros take no room.
const CHUNK: usize = 64;

/// All that tells an idle instance from a fresh one.
pub(super) struct Parked {
    state: State,
    size: usize,
    globals: Vec<u64>,
    /// The parts of memory that may have been written.
    written: Box<[Range<u32>]>,
    /// The parts of those that are not zeros, and their bytes.
    filled: Box<[Range<u32>]>,
    bytes: Vec<u8>,
}

impl Parked {
    /// Saves an instance that is in no call. It must not be used afterwards, unless the result is
    /// `None` because the host has no memory for the copy.
    pub fn new(cx: &mut Context) -> Option<Box<Self>> {
        let machine = cx.machine_mut();
        let globals = (0..).map_while(|index| machine.global(&hidden_global(index))).collect();
        let written = written_parts(machine)?;
        let (memory, state) = machine.memory_mut();
        let chunks = written.iter().flat_map(|part| widen(part).step_by(CHUNK));
        let filled = join(chunks.filter(|at| !is_zero(&memory[*at..][..CHUNK])), CHUNK)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(filled.iter().map(ExactSizeIterator::len).sum()).ok()?;
        filled.iter().for_each(|part| bytes.extend_from_slice(&memory[widen(part)]));
        let state = std::mem::replace(state, State::new(state.limits.clone()));
        Some(Box::new(Self { state, size: memory.len(), globals, written, filled, bytes }))
    }

    /// Turns a fresh instance of the same pool into the saved one. After a success, this is spent.
    pub fn resume(&mut self, cx: &mut Context) -> Result<()> {
        let machine = cx.machine_mut();
        let missing = self.size.saturating_sub(machine.memory().0.len());
        if missing > 0 && !machine.grow(missing) {
            return Err(Error::no_address_space("the system has no room for a handle's memory"));
        }
        for callback in &self.state.callbacks().entries {
            if (callback.add_to)(machine)? != callback.table_index {
                return Err(Error::invalid("the library has changed the size of its table"));
            }
        }
        for (index, bits) in self.globals.iter().enumerate() {
            machine.set_global(&hidden_global(index), *bits)?;
        }
        let (memory, state) = machine.memory_mut();
        for part in &self.written {
            // To read a page that is not resident takes no memory, as writing it would.
            let pages = memory[widen(part)].chunks_mut(page_size());
            pages.filter(|page| !is_zero(page)).for_each(|page| page.fill(0));
        }
        let mut rest = &*self.bytes;
        for part in &self.filled {
            let (bytes, later) = rest.split_at(part.len());
            memory[widen(part)].copy_from_slice(bytes);
            rest = later;
        }
        std::mem::swap(state, &mut self.state);
        Ok(())
    }
}

/// The pages above the C stack, which is dead between calls, that may differ from a fresh instance's.
fn written_parts(machine: &dyn Machine) -> Option<Box<[Range<u32>]>> {
    let ((memory, state), page) = (machine.memory(), page_size());
    let start = state.idle_stack_pointer.map_or(0, offset_of).min(memory.len()) / page * page;
    // Constructors that run in each instance may write other pages the next time.
    let is_repeatable = !machine.has_export(Builtin::Initialize as u32);
    let private = is_repeatable.then(|| private_pages(&memory[start..])).flatten();
    let is_written = |at: &usize| private.as_ref().is_none_or(|it| it[(at - start) / page]);
    join((start..memory.len()).step_by(page).filter(is_written), page)
}

/// For each page, whether it has contents of its own, if the system says. The file is opened each
/// time, since a descriptor that was kept could have been closed and now name another.
fn private_pages(memory: &[u8]) -> Option<Vec<bool>> {
    const FILE: u64 = 1 << 61;
    const SWAPPED: u64 = 1 << 62;
    const PRESENT: u64 = 1 << 63;
    let (pagemap, page) = (File::open("/proc/self/pagemap").ok()?, page_size());
    let mut entries = vec![0u64; memory.len() / page];
    // This read makes the first page present, which shows whether an emulator's answer is true.
    std::hint::black_box(*memory.first()?);
    let offset = (memory.as_ptr().addr() / page * size_of::<u64>()) as u64;
    pagemap.read_exact_at(bytemuck::cast_slice_mut(&mut entries), offset).ok()?;
    let is_private = |entry: &u64| entry & (PRESENT | SWAPPED) != 0 && entry & FILE == 0;
    (entries[0] & PRESENT != 0).then(|| entries.iter().map(is_private).collect())
}

/// The runs of neighbours among pieces of `len` bytes at these rising offsets.
fn join(starts: impl Iterator<Item = usize>, len: usize) -> Option<Box<[Range<u32>]>> {
    let mut runs = Vec::<Range<u32>>::new();
    for piece in starts.map(|start| start as u32..(start + len) as u32) {
        match runs.last_mut() {
            Some(last) if last.end == piece.start => last.end = piece.end,
            _ => runs.try_reserve(1).map(|()| runs.push(piece)).ok()?,
        }
    }
    Some(runs.into())
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
