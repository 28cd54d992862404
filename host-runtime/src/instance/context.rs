//! The borrowed call context, and the casts that make one.
//!
//! A [`Context`] is unsized, so safe code cannot move, swap or drop the instance through it. It
//! is neither `Send` nor `Sync`, so a call and its callbacks stay on one thread.

#![allow(unsafe_code)]

use super::{Machine, State};
use crate::{Fault, Result};

/// The host's code behind an import. The guest declares the import's type, so the arguments can be
/// of any number and any value.
pub(crate) type ImportFn = fn(&mut Context, &[u64]) -> Result<u64>;

/// A function that the runtime offers to guests.
pub(crate) struct Import {
    /// What it lets the guest do, in plain words.
    pub description: &'static str,
    pub run: ImportFn,
}

/// Access to a running instance: its memory, its allocator and its state.
///
/// A [`Sandbox`](crate::Sandbox) dereferences to one, and a callback is handed one.
#[repr(transparent)]
pub struct Context(dyn Machine);

impl Context {
    #[inline]
    pub(crate) fn new<'a>(machine: &'a (dyn Machine + 'a)) -> &'a Self {
        // SAFETY: `Context` is a transparent wrapper. It hides the lifetime of the machine's type,
        // which outlives the reference, and nothing takes the machine out of an unsized wrapper.
        unsafe { std::mem::transmute(machine) }
    }

    #[inline]
    pub(crate) fn new_mut<'a>(machine: &'a mut (dyn Machine + 'a)) -> &'a mut Self {
        // SAFETY: as in `new`. `Machine` has no method that stores a borrow.
        unsafe { std::mem::transmute(machine) }
    }

    #[inline]
    pub(crate) fn machine(&self) -> &dyn Machine {
        &self.0
    }

    #[inline]
    pub(crate) fn machine_mut(&mut self) -> &mut dyn Machine {
        &mut self.0
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        self.0.state()
    }

    #[inline]
    pub(crate) fn state_mut(&mut self) -> &mut State {
        self.0.state_mut()
    }

    /// The fault that ended this instance, if one has.
    pub fn fault(&self) -> Option<&Fault> {
        self.state().fault.as_ref()
    }

    /// The last 16 KiB that the guest wrote to its standard error.
    pub fn stderr(&self) -> &[u8] {
        self.state().stderr()
    }
}

/// A library's own context type, which adds the library's functions to a [`Context`].
#[doc(hidden)]
pub trait Wraps {
    fn wrap(cx: &Context) -> &Self;
    fn wrap_mut(cx: &mut Context) -> &mut Self;
    fn unwrap_mut(&mut self) -> &mut Context;
}

impl Wraps for Context {
    fn wrap(cx: &Context) -> &Self {
        cx
    }

    fn wrap_mut(cx: &mut Context) -> &mut Self {
        cx
    }

    fn unwrap_mut(&mut self) -> &mut Context {
        self
    }
}
