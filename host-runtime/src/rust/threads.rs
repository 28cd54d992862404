//! Tells a guest which thread is calling, so that each has its own thread-locals.
//!
//! A thread's values are an object in the guest, which the thread owns as it would a handle. When
//! the thread ends, the sandbox's next call drops that object, which runs their destructors.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::domain::{Domain, THREAD};
use super::handle::Ownership;
use crate::{Context, Result, call};

thread_local! {
    static ID: Cell<u64> = const { Cell::new(0) };
    /// The thread's object in each sandbox that it has called, by the sandbox's address.
    static OBJECTS: RefCell<BTreeMap<usize, Arc<Ownership>>> = const { RefCell::new(BTreeMap::new()) };
}

/// A number that is not 0, and that no other thread has or has had.
#[inline(always)]
pub(super) fn id() -> u64 {
    #[cold]
    fn assign() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        ID.set(NEXT.fetch_add(1, Ordering::Relaxed));
        ID.get()
    }
    match ID.get() {
        0 => assign(),
        id => id,
    }
}

/// Makes the guest use this thread's object. The caller keeps the result until the next switch.
pub(super) fn switch(domain: &'static Domain, cx: &mut Context) -> Result<Arc<Ownership>> {
    let key = std::ptr::from_ref(domain).addr();
    let known = OBJECTS.try_with(|objects| objects.borrow().get(&key).cloned()).ok().flatten();
    if let Some(known) = known.filter(|it| it.check(cx).is_ok()) {
        return call::call::<_, u64>(cx, THREAD, (known.block.bits(),)).map(|_| known);
    }
    let address: u64 = call::call(cx, THREAD, (0u64,))?;
    let address = u32::try_from(address)
        .map_err(|_| cx.state_mut().corrupt("the guest gave a bad address for a thread"))?;
    let object = Ownership::new(cx, address, true);
    _ = OBJECTS.try_with(|objects| objects.borrow_mut().insert(key, object.clone()));
    Ok(object)
}
