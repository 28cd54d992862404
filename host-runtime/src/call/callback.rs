//! Rust closures behind C function pointers: who owns them, and when their slots are reused.

#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::Function;
use super::slot::{AnySlot, Slot};
use crate::context::Wraps;
use crate::memory::{Release, Releases};
use crate::{Context, Error, Ptr, Result};

/// A table entry is reused only after this many others for the same closure have been released,
/// so that a late call through it finds nothing and faults.
const QUARANTINE: usize = 256;
/// What a slot costs the host besides its closure, counted against the memory limit.
const SLOT_COST: usize = 256;

/// A closure that the guest can call for as long as this lives.
///
/// The closure cannot be entered again while it runs: that is a fault.
#[must_use = "the guest can call the closure only while this lives"]
pub struct Callback<P> {
    ptr: P,
    slot: u32,
    releases: Arc<Releases>,
}

impl<P: Copy> Callback<P> {
    /// The function pointer, to pass to the guest or to store in a struct.
    pub fn ptr(&self) -> P {
        self.ptr
    }
}

impl<P> Drop for Callback<P> {
    fn drop(&mut self) {
        self.releases.push(Release::Callback(self.slot));
    }
}

impl<P: fmt::Debug> fmt::Debug for Callback<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Callback").field(&self.ptr).finish()
    }
}

#[derive(Default)]
pub(crate) struct Callbacks {
    entries: Vec<Entry>,
    /// Vacant entries by the type of their slot, oldest first.
    free: HashMap<TypeId, VecDeque<u32>>,
    /// A closure that is running, though its slot does not say so yet. Writing to the slot on
    /// every call nearly doubles the cost of a callback on a CPU that does not let loads pass
    /// stores, because the slot's address is the end of a long chain of loads.
    pub(super) unmarked: Option<u32>,
    /// A closure's panic, on its way around the guest's frames.
    pub(super) panic: Option<Box<dyn Any + Send>>,
}

struct Entry {
    slot: Arc<dyn AnySlot>,
    slot_type: TypeId,
    table_index: u32,
}

impl Callbacks {
    /// Whether it holds no closure.
    pub fn is_empty(&self) -> bool {
        self.free.values().map(VecDeque::len).sum::<usize>() == self.entries.len()
    }

    /// Must come before guest code runs in a nested call.
    pub(super) fn mark_running(&mut self) {
        if let Some(index) = self.unmarked.take() {
            // SAFETY: this has the instance mutably.
            unsafe { self.entries[index as usize].slot.mark_running() };
        }
    }

    /// Drops the closure. If it is running, its slot calls this again once it has returned.
    pub fn release(&mut self, index: u32) {
        self.mark_running();
        let entry = &self.entries[index as usize];
        // SAFETY: this has the instance mutably.
        if unsafe { entry.slot.vacate() } {
            self.free.entry(entry.slot_type).or_default().push_back(index);
        }
    }
}

/// A generated context's `callback`.
pub fn callback<L: Wraps + ?Sized + 'static, P: Function>(
    library: &mut L,
    body: impl FnMut(&mut L, P::Args) -> Result<P::Output> + Send + 'static,
) -> Result<Callback<P>> {
    let cx = library.unwrap_mut();
    // SAFETY: the closure is `Send + 'static`.
    let (slot, ptr) = unsafe { install::<L, P, _>(cx, body) }?;
    Ok(Callback { ptr, slot, releases: cx.state().releases.clone() })
}

/// A generated context's `with_callback`.
pub fn scoped<L: Wraps + ?Sized, P: Function, T>(
    library: &mut L,
    body: impl FnMut(&mut L, P::Args) -> Result<P::Output>,
    scope: impl FnOnce(&mut L, P) -> Result<T>,
) -> Result<T> {
    struct Scope<'a>(&'a mut Context, u32);
    impl Drop for Scope<'_> {
        fn drop(&mut self) {
            self.0.state_mut().callbacks().release(self.1);
        }
    }

    let cx = library.unwrap_mut();
    // SAFETY: `Scope` drops the closure before this function ends. It is not running then, since
    // every call to it is nested in `scope`. Until then the instance is reachable only as a
    // `Context`, which stays on this thread.
    let (slot, ptr) = unsafe { install::<L, P, _>(cx, body) }?;
    let guard = Scope(cx, slot);
    scope(L::wrap_mut(guard.0), ptr)
}

/// # Safety
///
/// The closure must be released while what it borrows is alive, and, unless it is `Send`, before
/// the instance leaves this thread.
unsafe fn install<L, P, F>(cx: &mut Context, body: F) -> Result<(u32, P)>
where
    L: Wraps + ?Sized,
    P: Function,
    F: FnMut(&mut L, P::Args) -> Result<P::Output>,
{
    cx.release_pending()?;
    let (owner, slot_type) = (cx.state().owner, typeid::of::<Slot<L, P, F>>());
    let callbacks = cx.state_mut().callbacks();
    let free = callbacks.free.get_mut(&slot_type).filter(|free| free.len() > QUARANTINE);
    let index = match free.and_then(VecDeque::pop_front) {
        Some(index) => index,
        None => {
            let index = callbacks.entries.len() as u32;
            let slot: Arc<dyn AnySlot + '_> = Arc::new(Slot::<L, P, F>::vacant(owner, index));
            // SAFETY: a slot holds nothing of those lifetimes while it is vacant.
            let slot =
                unsafe { std::mem::transmute::<Arc<dyn AnySlot + '_>, Arc<dyn AnySlot>>(slot) };
            add_entry(cx, slot, slot_type)?;
            index
        }
    };
    let entry = &cx.state_mut().callbacks().entries[index as usize];
    // SAFETY: the slot has this type, but for lifetimes. It is new or from a free list, and so
    // vacant, and this has the instance mutably.
    unsafe { (*Arc::as_ptr(&entry.slot).cast::<Slot<L, P, F>>()).fill(body) };
    Ok((index, P::from_index(Ptr::new(entry.table_index.into(), owner))))
}

fn add_entry(cx: &mut Context, slot: Arc<dyn AnySlot>, slot_type: TypeId) -> Result<()> {
    if !cx.state_mut().try_charge(SLOT_COST + size_of_val(&*slot)) {
        return Err(Error::limit("the memory limit has no room for another callback"));
    }
    let table_index = cx.machine_mut().add_callback(slot.clone())?;
    cx.state_mut().callbacks().entries.push(Entry { slot, slot_type, table_index });
    Ok(())
}
