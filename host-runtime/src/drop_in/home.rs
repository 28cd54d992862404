//! An instance, and what the host keeps in it between calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::door::Door;
use super::host::Place;
use super::journal::Replica;
use super::library::Instance;
use super::table::Function;
use crate::poison::lock;
use crate::{Buffer, Context, Error, Fault, FaultKind, Limits, Result};

/// Blocks up to this size double as they grow.
const DOUBLING: usize = 1 << 20;
/// What an allocator may need besides the block: its header, and the rest of a page.
const SLACK: usize = 128 << 10;

pub(super) struct Home {
    /// `None` after a fault, which gives the memory back at once.
    instance: Mutex<Option<Instance>>,
    alive: AtomicBool,
    pub door: Arc<Door>,
    /// A call takes this out, so that one nested in it gets another.
    pub scratch: Mutex<Scratch>,
    pub replicas: Mutex<Vec<Arc<Replica>>>,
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
    /// Calls that had work to do and did none, since the last that did some.
    pub stalls: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Unread {
    /// Only ever compared.
    pub host: Place,
    pub guest: u64,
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
        let calls = match self.door.reenter(calls) {
            Ok(result) => return result,
            Err(calls) => calls,
        };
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

impl Scratch {
    #[inline]
    pub fn block(&mut self, cx: &mut Context, len: usize) -> Result<u64> {
        let index = self.next;
        if self.blocks.get(index).is_none_or(|block| block.len() < len) {
            let old = (index < self.blocks.len()).then(|| self.blocks.remove(index).len());
            let doubled = old.map_or(0, |old| (2 * old).min(DOUBLING));
            self.blocks.insert(index, allocate(cx, len.max(doubled))?);
        }
        self.next += 1;
        Ok(self.blocks[index].ptr().bits())
    }
}

/// Room for the caller's data. The memory limit is the library's, so this comes on top of it.
pub(super) fn allocate(cx: &mut Context, len: usize) -> Result<Buffer> {
    let most = Limits::new().memory(usize::MAX).memory;
    let size = |cx: &Context| cx.machine().memory().0.len();
    let (before, limit) = (size(cx), cx.state().limits.memory);
    // The allocator is the guest's, and must not get more out of this than the block needs.
    cx.state_mut().limits.memory = limit.saturating_add(len).saturating_add(SLACK).min(most);
    let buffer = cx.alloc_unset(len);
    let credit = (size(cx) - before).min(len.saturating_add(SLACK));
    cx.state_mut().limits.memory = limit.saturating_add(credit).min(most);
    buffer
}
