//! The host's `'static` objects that a guest has taken over, such as a closure in a struct.
//!
//! One lasts until the guest drops it, or until the instance ends.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use super::callback::{Hosted, no_method};
use super::protocol::{STORED, method};
use super::{Call, Callback, threads};
use crate::poison::lock;
use crate::{Error, Fault, FaultKind, Result};

/// A guest that never lets go of its objects can hold one for each this many bytes of its limit.
const COST: usize = 256;

type Object = Arc<dyn Fn(u32, &mut Callback<'_>) -> Result<()> + Send + Sync>;

/// The objects of one instance, by their numbers, and the last number.
#[derive(Default)]
pub(super) struct Stored(Mutex<(HashMap<u64, Object>, u64)>);

/// A value that only the thread with this number may use. Another thread leaks it.
struct Local<T>(ManuallyDrop<T>, u64);

// SAFETY: `get` and `drop` check the thread.
unsafe impl<T> Send for Local<T> {}

impl<T> Local<T> {
    fn get(&mut self) -> Option<&mut T> {
        (self.1 == threads::id()).then_some(&mut self.0)
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if self.1 == threads::id() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

impl Stored {
    pub fn serve(number: u64, method: u32, back: &mut Callback<'_>) -> Result<()> {
        let hosted = back.cx.state().extensions.get::<Hosted>().ok_or_else(no_method)?;
        let mut objects = lock(&hosted.stored.0);
        let object = match method {
            method::RELEASE => objects.0.remove(&number),
            _ => objects.0.get(&number).cloned(),
        };
        drop(objects);
        let object = object.ok_or_else(no_method)?;
        if method == method::RELEASE { back.run(|| drop(object)) } else { object(method, back) }
    }
}

impl Call<'_> {
    /// Gives the guest an object that several threads may call at once.
    pub fn store_shared(
        &mut self,
        methods: impl Fn(u32, &mut Callback<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.guard.domain.has_stored.store(true, Ordering::Relaxed);
        let state = self.guard.cx().state();
        let mut objects = lock(&state.extensions.get::<Hosted>().ok_or_else(no_method)?.stored.0);
        if objects.0.len() > state.limits.memory / COST {
            return Err(Error::limit("the memory limit has no room for another stored object"));
        }
        objects.1 += 1;
        let number = objects.1;
        objects.0.insert(number, Arc::new(methods));
        drop(objects);
        self.put::<(), u64>(&(STORED | number))
    }

    /// Gives the guest an object that any one thread may call.
    pub fn store(
        &mut self,
        methods: impl FnMut(u32, &mut Callback<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let methods = Mutex::new(methods);
        self.store_shared(move |method, back| back.lock(&methods)?(method, back))
    }

    /// Gives the guest an object that is not `Send`.
    pub fn store_local(
        &mut self,
        methods: impl FnMut(u32, &mut Callback<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        let mut methods = Local(ManuallyDrop::new(methods), threads::id());
        self.store(move |method, back| {
            let why = "an object that is not `Send` was called from another thread than its own";
            methods.get().ok_or_else(|| Fault::new(FaultKind::BadCall, why))?(method, back)
        })
    }
}
