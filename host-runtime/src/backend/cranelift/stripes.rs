//! Wasmtime's stripes, made to share the process's keys and to leave other keys' rights alone.

#![allow(unsafe_code)]

use std::sync::OnceLock;

use wasmify_mpk::__private::{Rights, Stripe, Stripes, locks_new_pages};
use wasmtime::{
    AsContextMut, CallHook, Enabled, Func, PoolingAllocationConfig, Store, StoreContextMut,
};

use super::engine::Profile;
use super::instance::StoreData;
use crate::{Error, Limits, Result};

/// What a store in a striped slot keeps.
#[derive(Clone, Copy)]
pub struct Colouring {
    stripes: &'static Stripes,
    /// The rights to protection keys that the host had when it made the innermost call.
    host: Rights,
    /// The colour of the memory, which is known once the store has made a call.
    pub stripe: Option<Stripe>,
}

/// The process's stripes, if Wasmtime has taken them for its own, or else why not.
pub(crate) fn get() -> Result<&'static Stripes, String> {
    static LENT: OnceLock<bool> = OnceLock::new();
    if !PoolingAllocationConfig::are_memory_protection_keys_available() {
        return Err("Wasmtime has them only on Intel CPUs with protection keys, under Linux".into());
    }
    // Wasmtime maps a slot that it cannot wipe again, and it then has no colour for a moment.
    if locks_new_pages() {
        return Err("Wasmtime's are not safe in a process that locks its memory".into());
    }
    let stripes = Stripes::get().map_err(|why| why.to_string())?;
    // The first engine with stripes takes the keys of all later ones.
    let lent = LENT.get_or_init(|| {
        let mut pooling = PoolingAllocationConfig::new();
        pooling.total_memories(1).total_gc_heaps(0).total_tables(1).total_core_instances(1);
        pooling.memory_protection_keys(Enabled::Yes).max_memory_protection_keys(stripes.count());
        stripes.lend(|| drop(Profile::of(&Limits::new()).pooled_engine(pooling)))
    });
    let refusal = || "another Wasmtime pool in this program has chosen its keys already".to_owned();
    lent.then_some(stripes).ok_or_else(refusal)
}

/// Runs code of Wasmtime's that opens every key to the thread, and then restores the thread's
/// rights.
pub fn keeping_rights<T>(stripes: Option<&Stripes>, wasmtime: impl FnOnce() -> T) -> T {
    let rights = stripes.map(Stripes::host_rights);
    let result = wasmtime();
    // SAFETY: the thread had these rights a moment ago.
    rights.into_iter().for_each(|rights| unsafe { rights.restore() });
    result
}

/// Makes a store give the host its own rights back wherever Wasmtime opens every key.
pub fn colour(store: &mut Store<StoreData>, stripes: &'static Stripes) {
    let host = stripes.host_rights();
    store.data_mut().colouring = Some(Colouring { stripes, host, stripe: None });
    store.call_hook(|mut store, hook| {
        let Some(colouring) = &mut store.data_mut().colouring else { return Ok(()) };
        match hook {
            CallHook::CallingWasm if colouring.stripe.is_none() => {
                colouring.stripe = colouring.stripes.current();
            }
            // SAFETY: this thread had these rights when it made the call that is running.
            CallHook::ReturningFromWasm | CallHook::CallingHost => unsafe {
                colouring.host.restore();
            },
            _ => {}
        }
        Ok(())
    });
}

/// Makes a call into a store with a colour, and notes the host's rights for the hook to restore.
#[inline(never)]
pub fn call<T>(
    mut store: StoreContextMut<'_, StoreData>,
    call: impl FnOnce(StoreContextMut<'_, StoreData>) -> T,
) -> T {
    let outer = store.data().colouring;
    let host = |outer: Colouring| Colouring { host: outer.stripes.host_rights(), ..outer };
    store.data_mut().colouring = outer.map(host);
    let result = call(store.as_context_mut());
    store.data_mut().colouring = outer;
    result
}

/// The colour of a new store's memory. Wasmtime shows it only by entering the store.
pub fn of(store: &mut Store<StoreData>) -> Result<Option<Stripe>> {
    if store.data().colouring.is_none() {
        return Ok(None);
    }
    Func::wrap(&mut *store, || {}).call(&mut *store, &[], &mut []).map_err(Error::setup)?;
    let stripe = store.data().colouring.and_then(|colouring| colouring.stripe);
    stripe.map(Some).ok_or_else(|| Error::setup("Wasmtime does not use the pool's stripes"))
}
