//! The scopes that a thread is inside of, as a linked list whose nodes lie on the thread's stack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::thread::LocalKey;

/// A stack of scopes, for a `thread_local!`. Each scope has a key, which is compared by its
/// address, and a value.
pub(crate) struct ScopeStack<K, V>(Cell<*const Scope<K, V>>);

struct Scope<K, V> {
    key: *const K,
    value: V,
    outer: *const Self,
}

impl<K, V: Copy> ScopeStack<K, V> {
    pub const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }

    /// Calls `run` inside a new scope of `list`.
    #[inline(always)]
    pub fn during<T>(
        list: &'static LocalKey<Self>,
        key: &K,
        value: V,
        run: impl FnOnce() -> T,
    ) -> T {
        let scope = Scope { key, value, outer: list.with(|list| list.0.get()) };
        scopeguard::defer!(list.with(|list| list.0.set(scope.outer)));
        list.with(|list| list.0.set(&raw const scope));
        run()
    }

    pub fn is_empty(&self) -> bool {
        self.0.get().is_null()
    }

    /// The value of the innermost scope with this key.
    #[inline]
    pub fn innermost(&self, key: &K) -> Option<V> {
        // SAFETY: each node is a local of a `during` further up this stack, which unlinks it before
        // it returns or unwinds.
        let follow = |scope: *const Scope<K, V>| unsafe { scope.as_ref() };
        let mut scopes = std::iter::successors(follow(self.0.get()), |scope| follow(scope.outer));
        scopes.find(|scope| ptr::eq(scope.key, key)).map(|scope| scope.value)
    }
}
