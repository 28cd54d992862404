//! Library objects that free themselves.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::instance::{Free, Release, Releases};
use crate::poison::lock;
use crate::{Context, Ptr, Void};

/// The owner of an object in the guest. A clone keeps the object alive for another that needs it.
#[derive(Clone)]
pub struct Handle(Arc<HandleInner>);

struct HandleInner {
    ptr: Ptr<Void>,
    free: Free,
    releases: Arc<Releases>,
    /// The values that the object points to. They are dropped, and so freed, after the object.
    kept: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Handle {
    /// Takes over the object at `ptr`, which may be null.
    pub fn new(cx: &Context, ptr: Ptr<Void>, free: Free) -> Self {
        let releases = cx.state().releases.clone();
        Self(Arc::new(HandleInner { ptr, free, releases, kept: Mutex::default() }))
    }

    /// The object.
    pub fn ptr<T>(&self) -> Ptr<T> {
        self.0.ptr.cast()
    }

    /// Keeps a buffer, a callback or another handle for as long as the object lives. An object from
    /// a snapshot exists once in each instance, so the instance keeps the value in that case.
    pub fn keep(&self, cx: &Context, needed: impl Any + Send) {
        let state = cx.state();
        let kept =
            if Arc::ptr_eq(&self.0.releases, &state.releases) { &self.0.kept } else { &state.kept };
        lock(kept).push(Box::new(needed));
    }
}

/// The memory and the callbacks that a recipe's expressions have made for a call.
#[derive(Default)]
pub struct Kept(Vec<Box<dyn Any + Send>>);

impl Kept {
    /// Keeps `value` for as long as this lives.
    pub fn push(&mut self, value: impl Any + Send) {
        self.0.push(Box::new(value));
    }
}

impl Drop for HandleInner {
    fn drop(&mut self) {
        if !self.ptr.is_null() {
            self.releases.push(Release::With(self.free, self.ptr));
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.ptr.fmt(f)
    }
}
