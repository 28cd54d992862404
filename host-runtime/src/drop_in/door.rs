//! The way from an instance to the caller's callbacks, and from those back in.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering};

use super::table::{Action, Callback, Function, Usage};
use crate::scopes::ScopeStack;
use crate::{Context, Error, Result};

/// Holds the [`Welcome`] of the call that is running.
#[derive(Default)]
pub(super) struct Door(AtomicU8);

/// The callbacks that a call may run.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Welcome(u8);

thread_local! {
    /// The callbacks that are running.
    static CALLBACKS: ScopeStack<Door, NonNull<Context>> = const { ScopeStack::new() };
}

impl Welcome {
    /// A caller may drop a callback's context before it frees the handle that keeps the callback.
    const NONE: Self = Self(0);
    /// Only those passed to the call. A wrapper reads a handle through `&self`, where it could not
    /// lend the closures that the handle keeps.
    const PASSED: Self = Self(1);
    const ALL: Self = Self(2);

    pub fn of(function: &Function) -> Self {
        match (function.action, function.subject()) {
            (Action::Free, _) => Self::NONE,
            (_, Some((.., Usage::Read))) if !function.calls_back => Self::PASSED,
            _ => Self::ALL,
        }
    }
}

impl Door {
    /// Gives back what was set before. The caller has the instance to itself.
    pub fn set(&self, welcome: Welcome) -> Welcome {
        let before = Welcome(self.0.load(Ordering::Relaxed));
        self.0.store(welcome.0, Ordering::Relaxed);
        before
    }

    /// Runs a callback of the caller's, which may call the library.
    pub fn visit<T>(&self, cx: &mut Context, of: &Callback, run: impl FnOnce() -> T) -> Result<T> {
        let welcome = Welcome(self.0.load(Ordering::Relaxed));
        if welcome == Welcome::NONE || welcome == Welcome::PASSED && of.kept {
            return Err(Error::invalid(
                "a callback was called by a function that frees its handle, or only reads it",
            ));
        }
        Ok(ScopeStack::during(&CALLBACKS, self, cx.into(), run))
    }

    /// Runs `calls` if this thread is in a callback of the instance, and else hands them back.
    pub fn reenter<T, F: FnOnce(&mut Context) -> T>(&self, calls: F) -> Result<T, F> {
        match CALLBACKS.with(|callbacks| callbacks.innermost(self)) {
            // SAFETY: the innermost visit has lent its context, and does not use it meanwhile.
            Some(cx) => Ok(calls(unsafe { &mut *cx.as_ptr() })),
            None => Err(calls),
        }
    }
}
