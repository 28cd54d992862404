//! Which guest functions were running when a trap came.
//!
//! Compiled code has unwind tables and no frame pointer, so the system's unwinder walks the stack.

use std::ffi::{c_int, c_void};

use wasmify_mpk::__private::without_signals;

use crate::abi::Header;
use crate::instance::{Instance, RuntimeState};

/// The most guest functions in a backtrace, which is as many as Wasmtime reports.
const MAX_FUNCTIONS: usize = 20;
/// The most frames that are walked. The host's frames between nested calls count too.
const MAX_FRAMES: usize = 128;

const GO_ON: c_int = 0;
const END_OF_STACK: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        walk: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
}

struct Walk<'a> {
    state: &'a mut RuntimeState,
    frames: usize,
}

/// Notes the start of each function in the module's code that is on the stack.
///
/// # Safety
///
/// Nothing may borrow the state of the instance with this header.
pub(crate) unsafe fn record(header: *mut Header) {
    // SAFETY: the caller guarantees it.
    let mut walk = Walk { state: unsafe { RuntimeState::of(header) }, frames: 0 };
    walk.state.backtrace.clear();
    // The unwinder may hold a lock, for which a profiler's handler would wait for ever.
    without_signals(|| {
        // SAFETY: `visit` gets the walk that it expects.
        unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
    });
}

unsafe extern "C" fn visit(frame: *mut c_void, walk: *mut c_void) -> c_int {
    // SAFETY: `record` passed the walk, and the unwinder its frame.
    let (walk, start) = unsafe { (&mut *walk.cast::<Walk<'_>>(), _Unwind_GetRegionStart(frame)) };
    if walk.state.module.has_code_at(start) {
        walk.state.backtrace.push(start);
    }
    walk.frames += 1;
    let full = walk.frames == MAX_FRAMES || walk.state.backtrace.len() == MAX_FUNCTIONS;
    if full { END_OF_STACK } else { GO_ON }
}

impl<E> Instance<E> {
    /// The names of the module's functions that are running on this thread, innermost first.
    pub fn backtrace(&mut self) -> Vec<&'static str> {
        // SAFETY: this has the instance mutably.
        unsafe { record(self.header) };
        let state = self.state_mut();
        let names = state.backtrace();
        state.backtrace.clear();
        names
    }
}

impl RuntimeState {
    /// The names of the functions that [`record`] found, innermost first. Imports and the code
    /// between host and guest have none.
    pub(crate) fn backtrace(&self) -> Vec<&'static str> {
        let names = self.module.names.text().split('\0');
        let named = self.code.functions.iter().zip(names).skip(self.module.imports.len());
        let mut found = vec![None; self.backtrace.len()];
        for (function, name) in named {
            let frames = self.backtrace.iter().zip(&mut found);
            frames.filter(|(at, _)| **at == function.code).for_each(|(_, it)| *it = Some(name));
        }
        found.into_iter().flatten().collect()
    }
}
