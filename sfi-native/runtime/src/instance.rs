//! An instance's state, and what the host may do with it between calls and in callbacks.

use std::alloc::{Layout, alloc_zeroed, dealloc, handle_alloc_error};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, io};

use wasmify_mpk::__private::Stripe;

use crate::abi::{CELL, Code, Function, Header, Level, Module, NONE, PAGE, Trap, VERSION, ValType};
use crate::host::{self, Embedder, HostFunction, Installed};
use crate::memory::Memory;
use crate::tables::Table;
use crate::{Watch, bulk, cpu, services, signals};

/// An instance of a [`Module`], which an embedder of the type `E` holds.
pub struct Instance<E> {
    pub(crate) header: *mut Header,
    embedder: PhantomData<fn(&mut E)>,
}

// SAFETY: it owns all that it points to, host functions are `Send + Sync`, and nothing changes
// through `&Instance`.
unsafe impl<E> Send for Instance<E> {}
// SAFETY: as for `Send`.
unsafe impl<E> Sync for Instance<E> {}

/// The state that only the runtime reads.
pub(crate) struct RuntimeState {
    pub module: &'static Module,
    pub code: &'static Code,
    pub memory: Memory,
    /// The header points to these, so there are never more.
    pub tables: Box<[Table]>,
    /// Whether each segment has been dropped.
    pub dropped_data: Vec<bool>,
    pub dropped_elements: Vec<bool>,
    /// The record of each host function, which tables point to.
    pub callbacks: Vec<Arc<dyn Send + Sync>>,
    pub watch: Arc<Watch>,
    pub backtrace: Vec<usize>,
    pub fault_address: Option<usize>,
}

/// Why there is no instance.
#[derive(Debug)]
pub enum StartError {
    /// The code is from another version of the translator.
    Version,
    /// The CPU cannot run the code.
    Cpu,
    /// The system has no room.
    Memory(io::Error),
    /// A segment does not fit.
    Trap(Trap),
}

/// What a table holds at an index.
pub enum TableEntry {
    /// A function of the module's, which [`call`](crate::call) runs.
    Guest(&'static Function),
    /// A host function, by its position in the order in which they were added.
    Host(usize),
}

impl Module {
    /// Fails unless this process can run the code for `level`. Nothing else of the module may be
    /// read before.
    pub fn check(&self, level: Level) -> Result<(), StartError> {
        match self.version == VERSION {
            true if level.is_available() => Ok(()),
            true => Err(StartError::Cpu),
            false => Err(StartError::Version),
        }
    }

    fn function_table(&self, table: usize) -> Option<usize> {
        (self.tables.get(table)?.ty == ValType::FuncRef).then_some(table)
    }

    pub(crate) fn has_code_at(&self, address: usize) -> bool {
        (self.text[0]..self.text[1]).contains(&address)
    }

    fn layout(&self) -> Layout {
        let size = size_of::<Header>() + self.cells * CELL;
        Layout::from_size_align(size, align_of::<Header>()).expect("modules have few cells")
    }
}

impl RuntimeState {
    /// # Safety
    ///
    /// The header must be a live instance's, and nothing else may use its state meanwhile.
    #[inline]
    pub unsafe fn of<'a>(header: *mut Header) -> &'a mut Self {
        // SAFETY: `Instance::new` put them there.
        unsafe { &mut *(*header).state.cast() }
    }
}

/// The cell with this index, which is in the allocation if the module has that many.
#[inline]
pub(crate) fn cell(header: *mut Header, index: usize) -> *mut [u64; 2] {
    header.wrapping_add(1).cast::<[u64; 2]>().wrapping_add(index)
}

/// The first of the words in which arguments and results cross.
#[inline]
pub(crate) fn words(header: *mut Header) -> *mut u64 {
    cell(header, 0).cast()
}

impl<E: Embedder> Instance<E> {
    /// Makes an instance that runs the code for `level`, with its segments in place. The embedder
    /// has allowed for [`Module::first_size`], and calls [`Module::start`] next.
    pub fn new(module: &'static Module, level: Level) -> Result<Self, StartError> {
        module.check(level)?;
        signals::install().map_err(StartError::Memory)?;
        let mut memory = Memory::reserve().map_err(StartError::Memory)?;
        memory.grow_to(module.memory[0]).map_err(StartError::Memory)?;
        let mut instance = Self::blank(module, level, memory);
        instance.initialize()?;
        Ok(instance)
    }

    /// An instance with empty tables and cells of zeros. [`new`](Self::new) must have succeeded
    /// for this module and level, and the instance must be filled in before it runs.
    pub(crate) fn blank(module: &'static Module, level: Level, memory: Memory) -> Self {
        let (base, code) = (memory.base(), &module.levels[level as usize]);
        let (memory_len, striped) = (memory.len(), memory.stripe().is_some());
        let state = Box::new(RuntimeState {
            module,
            code,
            memory,
            tables: module.tables.iter().map(|table| Table::new(table.ty)).collect(),
            dropped_data: vec![false; module.data.len()],
            dropped_elements: vec![false; module.elements.len()],
            callbacks: Vec::new(),
            watch: Arc::default(),
            backtrace: Vec::new(),
            fault_address: None,
        });
        // SAFETY: the layout is not empty, and starts with a header.
        let header = unsafe {
            let header = alloc_zeroed(module.layout()).cast::<Header>();
            if header.is_null() {
                handle_alloc_error(module.layout());
            }
            let state = Box::into_raw(state);
            header.write(Header {
                trap: Trap::Host,
                striped,
                memory: base,
                base: base.wrapping_sub(module.origin),
                state: state.cast(),
                module,
                tables: (&raw const *(*state).tables).cast(),
                table_count: module.tables.len(),
                callee: std::ptr::null(),
                stack_limit: usize::MAX,
                memory_len,
                stop: cpu::stop,
                indirect: cpu::indirect,
                target: 0,
                import: host::import::<E>,
                callback: host::run_nothing,
                copy: bulk::copy,
                fill: bulk::fill,
                service: services::serve::<E>,
            });
            header
        };
        Self { header, embedder: PhantomData }
    }

    fn initialize(&mut self) -> Result<(), StartError> {
        let module = self.module();
        for (index, global) in module.globals.iter().enumerate() {
            // SAFETY: each global has a cell.
            unsafe { self.global_cell(index).write(global.first) };
        }
        let state = self.state_mut();
        for (index, table) in module.tables.iter().enumerate() {
            let grown = state.extend_table(index, table.first, 0);
            grown.ok_or_else(|| StartError::Memory(io::ErrorKind::OutOfMemory.into()))?;
        }
        for (index, segment) in module.elements.iter().enumerate() {
            if segment.offset != NONE {
                let (to, len) = (segment.offset, segment.items.len());
                state.init_table([segment.table, index, to, 0, len]).map_err(StartError::Trap)?;
                state.dropped_elements[index] = true;
            }
        }
        for (index, segment) in module.data.iter().enumerate() {
            if segment.offset != NONE {
                let to = self.memory_mut().get_mut(segment.offset..);
                let to = to.and_then(|rest| rest.get_mut(..segment.items.len()));
                to.ok_or(StartError::Trap(Trap::OutOfBounds))?.copy_from_slice(&segment.items);
                self.state_mut().dropped_data[index] = true;
            }
        }
        Ok(())
    }

    /// Appends a host function with this type to a table of functions, and returns its index. The
    /// embedder has allowed for the entry.
    ///
    /// # Safety
    ///
    /// `function` must take and give words of these types.
    pub unsafe fn add_function<F: HostFunction<E>>(
        &mut self,
        table: usize,
        params: &[ValType],
        results: &[ValType],
        function: F,
    ) -> Option<u32> {
        let state = self.state_mut();
        let table = state.module.function_table(table)?;
        let mut types = state.module.types.iter();
        let ty = types.position(|ty| *ty.params == *params && *ty.results == *results);
        let ty = ty.filter(|ty| state.code.exits[*ty] != 0);
        let code = ty.map_or(0, |ty| state.code.exits[ty]);
        let entry = (host::run::<E, F> as *const ()).expose_provenance();
        let installed = Arc::new(Installed {
            record: Function { code, ty: ty.unwrap_or(NONE), entry },
            position: state.callbacks.len(),
            function,
        });
        let index =
            state.extend_table(table, 1, Arc::as_ptr(&installed).expose_provenance() as u64)?;
        state.callbacks.push(installed);
        Some(index as u32)
    }
}

impl<E> Instance<E> {
    #[inline]
    pub(crate) fn state(&self) -> &RuntimeState {
        // SAFETY: they change only through `&mut Instance`, or in a call, which borrows that.
        unsafe { &*(*self.header).state.cast() }
    }

    #[inline]
    pub(crate) fn state_mut(&mut self) -> &mut RuntimeState {
        // SAFETY: this has the instance mutably.
        unsafe { RuntimeState::of(self.header) }
    }

    /// The module that this is an instance of.
    pub fn module(&self) -> &'static Module {
        self.state().module
    }

    /// The whole of linear memory.
    #[inline]
    pub fn memory(&self) -> &[u8] {
        // SAFETY: that many bytes are accessible, and guest code runs only through `&mut`.
        unsafe { std::slice::from_raw_parts((*self.header).memory, (*self.header).memory_len) }
    }

    /// The whole of linear memory.
    #[inline]
    pub fn memory_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `memory`.
        unsafe { std::slice::from_raw_parts_mut((*self.header).memory, (*self.header).memory_len) }
    }

    /// Appends pages to memory, if its type and the system allow. The embedder has allowed for them.
    pub fn grow(&mut self, bytes: usize) -> bool {
        // SAFETY: this has the instance mutably.
        bytes.is_multiple_of(PAGE)
            && unsafe { services::extend_memory(self.header, bytes) }.is_some()
    }

    /// The colour of its memory, in a striped slot.
    pub fn stripe(&self) -> Option<Stripe> {
        self.state().memory.stripe()
    }

    /// The addresses that belong to memory and its guards.
    pub fn reservation(&self) -> Range<usize> {
        self.state().memory.reservation()
    }

    /// The entry at `index`, unless that is null, out of bounds or no function.
    pub fn entry(&self, table: usize, index: u32) -> Option<TableEntry> {
        let record = self.state().tables.get(table)?.function(index as usize)?;
        // SAFETY: it is from a table, and unless it is the host's it is one of the module's constants.
        unsafe {
            match self.state().host_position(record) {
                Some(position) => Some(TableEntry::Host(position)),
                None => Some(TableEntry::Guest(&*record)),
            }
        }
    }

    /// The words in which the last call has left its results. There is at least one.
    #[inline]
    pub fn words(&self) -> &[u64] {
        // SAFETY: the first cells hold that many, and guest code runs only through `&mut`.
        unsafe {
            let count = (*self.header).module.words;
            std::hint::assert_unchecked(count != 0);
            std::slice::from_raw_parts(words(self.header), count)
        }
    }

    fn global_cell(&self, index: usize) -> *mut [u64; 2] {
        cell(self.header, self.module().words / 2 + index)
    }

    /// A global's type and its words. Bits beyond the type's are 0.
    pub fn global(&self, index: usize) -> Option<(ValType, [u64; 2])> {
        let ty = self.module().globals.get(index)?.ty;
        // SAFETY: each global has a cell.
        Some((ty, unsafe { self.global_cell(index).read() }))
    }

    /// Sets a global to as many of these bits as it has, if it is a number.
    pub fn set_global(&mut self, index: usize, bits: u64) {
        let bits = match self.global(index) {
            Some((ValType::I64 | ValType::F64, _)) => bits,
            Some((ValType::I32 | ValType::F32, _)) => (bits as u32).into(),
            _ => return,
        };
        // SAFETY: each global has a cell.
        unsafe { self.global_cell(index).write([bits, 0]) };
    }

    /// What another thread can cancel this instance's watched calls with.
    pub fn watch(&self) -> &Arc<Watch> {
        &self.state().watch
    }
}

impl<E> Drop for Instance<E> {
    fn drop(&mut self) {
        let layout = self.module().layout();
        // SAFETY: `new` allocated both, and no call is running.
        unsafe {
            let state = Box::from_raw((*self.header).state.cast::<RuntimeState>());
            dealloc(self.header.cast(), layout);
            drop(state);
        }
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version => f.write_str(
                "its native code is from another version of wasmify; run `wasmify build` again",
            ),
            Self::Cpu => f.write_str(
                "native code needs a CPU with SSE 4.2; build with `--backend cranelift` for this one",
            ),
            Self::Memory(error) => write!(f, "the system has no room for its memory: {error}"),
            Self::Trap(_) => f.write_str("a segment of the module lies out of bounds"),
        }
    }
}

impl std::error::Error for StartError {}
