//! Rust closures behind C function pointers: who owns them, and when their cells are reused.

#![allow(unsafe_code)]

use std::any::TypeId;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::Function;
use super::closure::ClosureCell;
use crate::backend::{self, Installable};
use crate::instance::{AnyClosure, Machine, Registration, Release, Releases, Wraps};
use crate::{Context, Error, Ptr, Result};

/// A table entry is reused only after this many others for the same type of closure have been
/// released. A late call through a stale pointer then finds it vacant, and faults.
const QUARANTINE: usize = 256;
/// What a cell costs the host besides its closure, counted against the memory limit.
const CELL_COST: usize = 256;

/// A cell as both the instance and the back end know it.
trait AnyCell: AnyClosure + Installable {}

impl<C: AnyClosure + Installable> AnyCell for C {}

/// A closure that the guest can call for as long as this lives.
///
/// The closure cannot be entered again while it runs: that is a fault.
#[must_use = "the guest can call the closure only while this lives"]
pub struct Callback<P> {
    ptr: P,
    cell: u32,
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
        self.releases.push(Release::Callback(self.cell));
    }
}

impl<P: fmt::Debug> fmt::Debug for Callback<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Callback").field(&self.ptr).finish()
    }
}

/// A generated context's `callback`.
pub fn callback<L: Wraps + ?Sized + 'static, P: Function>(
    library: &mut L,
    body: impl FnMut(&mut L, P::Args) -> Result<P::Output> + Send + 'static,
) -> Result<Callback<P>> {
    let cx = library.unwrap_mut();
    // SAFETY: the closure is `Send + 'static`.
    let (cell, ptr) = unsafe { install::<L, P, _>(cx, body) }?;
    Ok(Callback { ptr, cell, releases: cx.state().releases.clone() })
}

/// A generated context's `with_callback`.
pub fn scoped<L: Wraps + ?Sized, P: Function, T>(
    library: &mut L,
    body: impl FnMut(&mut L, P::Args) -> Result<P::Output>,
    scope: impl FnOnce(&mut L, P) -> Result<T>,
) -> Result<T> {
    let cx = library.unwrap_mut();
    // SAFETY: the guard drops the closure before this function ends. It is not running then, since
    // every call to it is nested in `scope`. Until then the instance is reachable only as a
    // `Context`, which stays on this thread.
    let (cell, ptr) = unsafe { install::<L, P, _>(cx, body) }?;
    let mut cx = scopeguard::guard(cx, |cx| cx.state_mut().callbacks().release(cell));
    scope(L::wrap_mut(&mut cx), ptr)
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
    let (owner, cell_type) = (cx.state().owner, typeid::of::<ClosureCell<L, P, F>>());
    let callbacks = cx.state_mut().callbacks();
    let free = callbacks.free.get_mut(&cell_type).filter(|free| free.len() > QUARANTINE);
    let index = match free.and_then(VecDeque::pop_front) {
        Some(index) => index,
        None => {
            let index = callbacks.entries.len() as u32;
            let cell: Arc<dyn AnyCell + '_> =
                Arc::new(ClosureCell::<L, P, F>::vacant(owner, index));
            // SAFETY: a cell holds nothing of those lifetimes while it is vacant.
            let cell =
                unsafe { std::mem::transmute::<Arc<dyn AnyCell + '_>, Arc<dyn AnyCell>>(cell) };
            add_entry(cx, cell, cell_type)?;
            index
        }
    };
    let entry = &cx.state_mut().callbacks().entries[index as usize];
    // SAFETY: the cell has this type, apart from lifetimes, since it is new or from the free list
    // for `cell_type`. Either way it is vacant, and `cx` borrows the instance mutably.
    unsafe { (*Arc::as_ptr(&entry.cell).cast::<ClosureCell<L, P, F>>()).fill(body) };
    Ok((index, P::from_index(Ptr::new(entry.table_index.into(), owner))))
}

fn add_entry(cx: &mut Context, cell: Arc<dyn AnyCell>, cell_type: TypeId) -> Result<()> {
    if !cx.state_mut().try_charge(CELL_COST + size_of_val(&*cell)) {
        return Err(Error::limit("the memory limit has no room for another callback"));
    }
    let handler = cell.clone();
    let add_to =
        Box::new(move |machine: &mut dyn Machine| backend::add_callback(machine, handler.clone()));
    let table_index = add_to(cx.machine_mut())?;
    cx.state_mut().callbacks().entries.push(Registration { cell, cell_type, table_index, add_to });
    Ok(())
}
