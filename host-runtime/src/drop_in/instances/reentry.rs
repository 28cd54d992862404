//! Decides which of the caller's callbacks a guest may call, and lets a running callback call the
//! library in the instance that its thread has already locked.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::drop_in::table::{Action, Function, Usage};
use crate::scopes::ScopeStack;
use crate::{Context, Error, Result};

/// Holds the [`CallbackPolicy`] of the call that is running in an instance.
#[derive(Default)]
pub(crate) struct Reentry(AtomicU8);

/// The callbacks that a call may run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct CallbackPolicy(u8);

thread_local! {
    /// The callbacks that are running on this thread, each with the context of its instance.
    static CALLBACKS: ScopeStack<Reentry, NonNull<Context>> = const { ScopeStack::new() };
}

/// Whether this thread is in a callback of any instance.
pub(crate) fn is_in_callback() -> bool {
    !CALLBACKS.with(ScopeStack::is_empty)
}

impl CallbackPolicy {
    /// A caller may drop a callback's context before it frees the handle that keeps the callback.
    const NONE: Self = Self(0);
    /// Only those passed to the call. A wrapper reads a handle through `&self`, where it could not
    /// lend the closures that the handle keeps.
    const PASSED: Self = Self(1);
    pub const ALL: Self = Self(2);

    #[inline(always)]
    pub fn of(function: &Function) -> Self {
        match (function.action, function.subject()) {
            (Action::Free, _) => Self::NONE,
            (_, Some((.., Usage::Read))) if !function.calls_back => Self::PASSED,
            _ => Self::ALL,
        }
    }
}

impl Reentry {
    /// Returns the earlier policy. Only the thread that has entered the instance calls this.
    #[inline]
    pub fn replace(&self, policy: CallbackPolicy) -> CallbackPolicy {
        let before = CallbackPolicy(self.0.load(Ordering::Relaxed));
        self.0.store(policy.0, Ordering::Relaxed);
        before
    }

    /// Runs a callback of the caller's if the policy allows it. `kept` is whether a handle keeps it.
    pub fn call_back<T>(&self, cx: &mut Context, kept: bool, run: impl FnOnce() -> T) -> Result<T> {
        let policy = CallbackPolicy(self.0.load(Ordering::Relaxed));
        if policy == CallbackPolicy::NONE || policy == CallbackPolicy::PASSED && kept {
            return Err(Error::invalid(
                "a callback was called by a function that frees its handle, or only reads it",
            ));
        }
        Ok(ScopeStack::during(&CALLBACKS, self, cx.into(), run))
    }

    /// The instance's context, if this thread is in one of its callbacks. The innermost `call_back`
    /// holds it mutably, and does not use it until its callback returns.
    #[inline(always)]
    pub(super) fn running(&self) -> Option<NonNull<Context>> {
        CALLBACKS.with(|callbacks| callbacks.innermost(self))
    }
}
