//! What a thread is inside of, as a list through its own stack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::thread::LocalKey;

/// For a `thread_local!`. Each visit is to a place, which is known by its address, and has a note.
pub(crate) struct Visits<P, N>(Cell<*const Visit<P, N>>);

struct Visit<P, N> {
    place: *const P,
    note: N,
    outer: *const Self,
}

impl<P, N: Copy> Visits<P, N> {
    pub const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }

    #[inline(always)]
    pub fn during<T>(
        list: &'static LocalKey<Self>,
        place: &P,
        note: N,
        run: impl FnOnce() -> T,
    ) -> T {
        struct Leave<P: 'static, N: 'static>(&'static LocalKey<Visits<P, N>>, *const Visit<P, N>);
        impl<P, N> Drop for Leave<P, N> {
            #[inline]
            fn drop(&mut self) {
                self.0.with(|list| list.0.set(self.1));
            }
        }

        let visit = Visit { place, note, outer: list.with(|list| list.0.get()) };
        let _leave = Leave(list, visit.outer);
        list.with(|list| list.0.set(&raw const visit));
        run()
    }

    /// The note of the innermost visit to this place.
    #[inline]
    pub fn innermost(&self, place: &P) -> Option<N> {
        // SAFETY: each visit in the list is a local of `during`, further up this stack.
        let follow = |visit: *const Visit<P, N>| unsafe { visit.as_ref() };
        let mut visits = std::iter::successors(follow(self.0.get()), |visit| follow(visit.outer));
        visits.find(|visit| ptr::eq(visit.place, place)).map(|visit| visit.note)
    }
}
