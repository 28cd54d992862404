//! Lets a thread call a sandbox while another thread's call waits for a closure.
//!
//! An instance can hold the suspended frames of only one thread: Wasmtime's store requires that, and
//! the calls may end in any order. So the newcomer gets a *lane*, which is another instance of the
//! module with the same identity and a guest stack of its own. One lane at a time is *current*, and
//! has the sandbox's true memory. Changing lanes copies the pages that differ, and the
//! [lock](super::lock) keeps such changes rare.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use super::callback::Hosted;
use crate::memory::WASM_PAGE;
use crate::{Buffer, Context, Error, Fault, FaultKind, Result, Sandbox};

/// The size of a further lane's stack, which is that of a thread's in Rust.
const STACK: usize = 2 << 20;
/// That stack lies in the heap, with no unmapped pages below it. These bytes at its end show an
/// overflow.
const CANARY: [u8; 4096] = [0xa5; 4096];
/// What a suspended function may use below its stack pointer.
const RED_ZONE: u64 = 256;
const PAGE: usize = 4096;

pub(super) struct Lane {
    sandbox: Sandbox<Context>,
    /// `None` if it uses the module's own stack.
    stack: Option<Buffer>,
}

/// A lane whose thread runs a closure, and that is not the current one.
struct Parked {
    lane: Lane,
    thread: u64,
    /// The context of that closure's callback, or the fault that has ended the sandbox since.
    cx: Result<NonNull<Context>, Fault>,
}

#[derive(Default)]
pub(super) struct Lanes {
    current: Option<Lane>,
    parked: Vec<Parked>,
    /// The top of the module's own stack.
    own_stack: Option<u64>,
}

/// Lanes that have ended. Dropping them may run the user's destructors, which may call the sandbox.
pub(super) type Retired = Vec<Lane>;

impl Lanes {
    pub const NONE: Self = Self { current: None, parked: Vec::new(), own_stack: None };

    pub fn has_current(&self) -> bool {
        self.current.is_some()
    }

    /// Whether the current lane has a stack in the heap, which [`settle`](Self::settle) looks after.
    pub fn is_unsettled(&self) -> bool {
        self.current.as_ref().is_some_and(|it| it.stack.is_some())
    }

    /// Whether a thread is suspended in a lane that is not the current one.
    pub fn has_parked(&self) -> bool {
        self.parked.iter().any(|it| it.cx.is_ok())
    }

    /// Makes a fresh instance the current lane.
    pub fn begin(&mut self, sandbox: Sandbox<Context>) -> NonNull<Context> {
        self.own_stack = sandbox.state().idle_stack_pointer;
        NonNull::from(&mut *self.current.insert(Lane { sandbox, stack: None }).sandbox)
    }

    /// The fault that has ended the call in which this thread is suspended.
    pub fn fault_of(&self, thread: u64) -> Option<Fault> {
        self.parked.iter().find(|it| it.thread == thread)?.cx.clone().err()
    }

    /// Makes a lane current that the thread `to` can use, and gives its context. `cx` is the context
    /// of the current lane, which the thread `from` has used last.
    pub fn change(
        &mut self,
        cx: &mut Context,
        [from, to]: [u64; 2],
        start: impl FnOnce() -> Result<Sandbox<Context>>,
        retired: &mut Retired,
    ) -> Result<NonNull<Context>> {
        let is_suspended = cx.state().stack_base.is_some();
        let own = self.parked.iter().position(|it| it.thread == to);
        let (lane, next) = match own {
            None if !is_suspended => return Ok(cx.into()),
            None => {
                let mut lane = Lane::beside(cx, start()?)?;
                let next = NonNull::from(&mut *lane.sandbox);
                (lane, next)
            }
            Some(own) => {
                let mut next = self.parked[own].cx.clone()?;
                // SAFETY: this thread has lent that context to its closure, which makes this call.
                copy_memory(cx, unsafe { next.as_mut() })?;
                (self.parked.swap_remove(own).lane, next)
            }
        };
        match self.current.replace(lane) {
            Some(lane) if is_suspended => {
                self.parked.push(Parked { lane, thread: from, cx: Ok(cx.into()) });
            }
            idle => retired.extend(idle),
        }
        Ok(next)
    }

    /// Ends the sandbox in all lanes. If the current lane's thread is suspended, it is `owner`.
    pub fn end(&mut self, fault: &Fault, owner: Option<u64>, retired: &mut Retired) {
        self.parked.iter_mut().filter(|it| it.cx.is_ok()).for_each(|it| it.cx = Err(fault.clone()));
        match (self.current.take(), owner) {
            (Some(lane), Some(thread)) => {
                self.parked.push(Parked { lane, thread, cx: Err(fault.clone()) });
            }
            (lane, _) => retired.extend(lane),
        }
    }

    /// Takes out the lane of a thread whose call has come back from an ended sandbox.
    pub fn leave(&mut self, thread: u64, retired: &mut Retired) {
        retired.extend(self.parked.extract_if(.., |it| it.thread == thread).map(|it| it.lane));
    }

    /// Checks the stack of the current lane after a call. Once no other lane is left, it moves to the
    /// module's own stack.
    pub fn settle(&mut self, cx: &mut Context) {
        let is_alone = !self.has_parked();
        let Some(stack) = self.current.as_mut().map(|it| &mut it.stack) else { return };
        let end = stack.as_ref().and_then(|it| cx.view_at(it.ptr().bits(), CANARY.len()).ok());
        if end.is_some_and(|end| end != CANARY) {
            cx.state_mut().end(Fault::new(FaultKind::StackOverflow, "overflow of the C stack"));
        } else if let Some(top) = self.own_stack.filter(|_| is_alone) {
            *stack = None;
            move_stack(cx, top);
        }
    }
}

impl Lane {
    /// Makes a fresh instance a lane of the sandbox whose suspended call has the context `cx`.
    fn beside(cx: &mut Context, mut sandbox: Sandbox<Context>) -> Result<Lane> {
        copy_memory(cx, &mut sandbox)?;
        let (theirs, ours) = (cx.state(), sandbox.state_mut());
        (ours.owner, ours.started) = (theirs.owner, theirs.started);
        Hosted::share(theirs, ours);
        // The allocator runs below the suspended frames. Pending destructors wait for the real stack.
        let below = cx.machine_mut().stack_pointer().unwrap_or(0).wrapping_sub(RED_ZONE);
        move_stack(&mut sandbox, below);
        let block = sandbox.alloc_unset::<u8>(STACK)?.into_ptr();
        sandbox.view_at_mut(block.bits(), CANARY.len())?.copy_from_slice(&CANARY);
        move_stack(&mut sandbox, block.bits() + STACK as u64);
        let releases = cx.state().releases.clone();
        sandbox.state_mut().releases = releases.clone();
        Ok(Lane { sandbox, stack: Some(Buffer::new(block.span(STACK), releases, None)) })
    }
}

fn move_stack(cx: &mut Context, top: u64) {
    cx.machine_mut().set_stack_pointer(top);
    cx.state_mut().idle_stack_pointer = Some(top);
}

/// Writes only the pages that differ, so that untouched ones stay out of the host's memory.
fn copy_memory(from: &Context, to: &mut Context) -> Result<()> {
    let (from, to) = (from.machine().memory().0, to.machine_mut());
    let missing = from.len().saturating_sub(to.memory().0.len()).next_multiple_of(WASM_PAGE);
    if missing != 0 && !to.grow(missing) {
        return Err(Error::limit("there is no memory for another thread's call of the sandbox"));
    }
    for (new, old) in from.chunks(PAGE).zip(to.memory_mut().0.chunks_mut(PAGE)) {
        if new != old {
            old.copy_from_slice(new);
        }
    }
    Ok(())
}
