//! What a back end calls when the guest calls a callback.

#![allow(unsafe_code)]

use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::Result;
use crate::instance::{Machine, Signature};

/// A function of the host's, as a back end calls it.
pub(crate) trait Handler: Send + Sync {
    const SIGNATURE: &'static Signature;

    /// Runs the function. It never unwinds.
    ///
    /// # Safety
    ///
    /// It must have been added to this machine. `frame` must point to arguments of its signature,
    /// 16 bytes apart. Each needs to be only as wide as its type.
    unsafe fn handle<M: Machine>(
        &self,
        machine: &mut M,
        frame: *const MaybeUninit<[u64; 2]>,
    ) -> Result<u64>;
}

/// A back end's own form of a handler, among those that [`Machine::add_callback`] is given.
pub(super) fn own_form<H: ?Sized + 'static>(forms: &[&dyn Any]) -> Arc<H> {
    forms.iter().find_map(|form| form.downcast_ref()).cloned().expect("each back end has a form")
}
