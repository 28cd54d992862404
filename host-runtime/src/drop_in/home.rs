//! An instance, and what the host keeps in it between calls.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::host::Place;
use super::journal::Replica;
use super::library::Instance;
use super::lock;
use super::table::Function;
use crate::{Buffer, Context, Error, Fault, FaultKind, Limits, Result};

/// Blocks up to this size double as they grow.
const DOUBLING: usize = 1 << 20;

pub(super) struct Home {
    /// `None` after a fault, which gives the memory back at once.
    instance: Mutex<Option<Instance>>,
    alive: AtomicBool,
    pub door: Arc<Door>,
    /// A call takes this out, so that one nested in it gets another.
    pub scratch: Mutex<Scratch>,
    pub replicas: Mutex<Vec<Arc<Replica>>>,
}

/// The way from an instance to the caller's callbacks.
#[derive(Default)]
pub(super) struct Door {
    /// A caller may drop a callback's context before it frees the handle that keeps the callback.
    pub shut: AtomicBool,
}

/// A callback that is running on this thread.
struct Visit {
    door: *const Door,
    cx: NonNull<Context>,
    outer: *const Visit,
}

thread_local! {
    static VISIT: Cell<*const Visit> = const { Cell::new(std::ptr::null()) };
}

/// Blocks for arguments. A call's first request gets the first block, and so on, so a stream's
/// calls allocate nothing and find their pages warm.
#[derive(Default)]
pub(super) struct Scratch {
    blocks: Vec<Buffer>,
    pub next: usize,
    /// What the last call, of this function, has left of its input.
    pub unread: Option<(&'static Function, Unread)>,
    /// How much input the last call took, if it left some.
    pub appetite: Option<usize>,
    /// Calls in a row that had input and room and used neither.
    pub stalls: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Unread {
    /// Only ever compared.
    pub host: Place,
    pub guest: u32,
    pub len: usize,
    pub last_used: usize,
}

impl Home {
    pub fn new(instance: Instance) -> Arc<Self> {
        Arc::new(Self {
            instance: Mutex::new(Some(instance)),
            alive: AtomicBool::new(true),
            door: Arc::default(),
            scratch: Mutex::default(),
            replicas: Mutex::default(),
        })
    }

    pub fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Relaxed)
    }

    /// Runs `calls` with the instance to itself. A callback may come back in.
    pub fn enter<T>(&self, calls: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let mut visit = VISIT.get();
        // SAFETY: each visit in the list is a local of `Door::visit`, further up this stack.
        while let Some(Visit { door, cx, outer }) = unsafe { visit.as_ref() } {
            if *door == Arc::as_ptr(&self.door) {
                // SAFETY: the innermost visit has lent its context, and does not use it meanwhile.
                return calls(unsafe { &mut *cx.as_ptr() });
            }
            visit = *outer;
        }
        let mut slot = lock(&self.instance);
        let Some(instance) = &mut *slot else { return Err(ended()) };
        let result = calls(instance.context());
        if result.is_err() && instance.context().fault().is_some() {
            self.alive.store(false, Ordering::Relaxed);
            *slot = None;
        }
        result
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // Replicas are the library's objects, which nothing frees one by one here.
        let tidy = lock(&self.replicas).is_empty();
        drop(std::mem::take(&mut *lock(&self.scratch)));
        if let Some(instance) = lock(&self.instance).take().filter(|_| tidy) {
            instance.retire();
        }
    }
}

/// The error of a handle whose instance has had a fault.
pub(super) fn ended() -> Error {
    Fault::new(FaultKind::Corrupt, "an earlier fault has ended this handle's instance").into()
}

impl Door {
    /// Runs a callback of the caller's, which may call the library.
    pub fn visit<T>(&self, cx: &mut Context, callback: impl FnOnce() -> T) -> Result<T> {
        if self.shut.load(Ordering::Relaxed) {
            return Err(Error::invalid("a callback was called while its handle was being freed"));
        }
        let visit = Visit { door: self, cx: cx.into(), outer: VISIT.get() };
        VISIT.set(&raw const visit);
        // A C callback does not unwind.
        let result = callback();
        VISIT.set(visit.outer);
        Ok(result)
    }
}

impl Scratch {
    #[inline]
    pub fn block(&mut self, cx: &mut Context, len: usize) -> Result<u32> {
        let index = self.next;
        if self.blocks.get(index).is_none_or(|block| block.len() < len) {
            let old = (index < self.blocks.len()).then(|| self.blocks.remove(index).len());
            let doubled = old.map_or(0, |old| (2 * old).min(DOUBLING));
            self.blocks.insert(index, allocate(cx, len.max(doubled))?);
        }
        self.next += 1;
        Ok(self.blocks[index].ptr().address())
    }
}

/// Room for the caller's data. The memory limit is the library's, so this comes on top of it.
pub(super) fn allocate(cx: &mut Context, len: usize) -> Result<Buffer> {
    let most = Limits::new().memory(usize::MAX).memory;
    let size = |cx: &Context| cx.machine().memory().0.len();
    let (before, limit) = (size(cx), std::mem::replace(&mut cx.state_mut().limits.memory, most));
    let buffer = cx.alloc_unset(len);
    cx.state_mut().limits.memory = limit.saturating_add(size(cx) - before).min(most);
    buffer
}
