//! What the host keeps for an instance, out of the guest's reach and the same on every back end.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::{Callbacks, Context, Extensions, Releases};
use crate::borrow_lock::BorrowLock;
use crate::cancel::{Cancel, WaitLimit};
use crate::memory::{Owner, USUAL_STACK, offset_of};
use crate::{Error, Fault, FaultKind, Limits, Result};

/// The most standard error that is kept.
const STDERR_SIZE: usize = 16 << 10;

pub(crate) struct State {
    pub owner: Owner,
    pub limits: Limits,
    /// The first fault. Once it is set, the instance never runs again.
    pub fault: Option<Fault>,
    /// Where on the native stack the outermost call began, while one is running.
    pub stack_base: Option<usize>,
    /// When the running call must end.
    pub deadline: Option<Instant>,
    /// The guest's stack pointer between calls.
    pub idle_stack_pointer: Option<u64>,
    /// Set while the host calls the guest's allocator. Reaching the memory limit is then an error,
    /// and not a fault.
    pub allocating: bool,
    /// Set while the queue of `releases` is worked off. Each free is a call, and must not start on
    /// that queue again.
    pub releasing: bool,
    pub releases: Arc<Releases>,
    pub extensions: Extensions,
    /// The guest's monotonic clock counts from here. With `None`, at build time, it stands at 0.
    pub started: Option<Instant>,
    pub cancel: Option<Arc<Cancel>>,
    /// The part of memory that other pages have been mapped over.
    pub remapped: Option<Range<usize>>,
    /// The part of memory that other instances may share, and which therefore no view shows.
    pub window: Range<usize>,
    /// The lock that its calls take, if other instances can write to its window.
    pub borrow_lock: Option<&'static BorrowLock>,
    /// Values that have to live for as long as this instance does.
    pub kept: Mutex<Vec<Box<dyn Any + Send>>>,
    /// What the guest has written to its standard error, which often explains a fault.
    stderr: Vec<u8>,
    /// The mutex is never locked. It only keeps closures that are not `Sync` out of reach of
    /// `&State`.
    callbacks: Mutex<Callbacks>,
    /// The bytes of memory, tables and host records that have been counted so far.
    used: usize,
    /// The bytes of `used` that are the C stack, which the limit does not count. Until the stack's
    /// size is known, this is the most that they can be.
    free_stack: usize,
}

impl State {
    pub fn new(limits: Limits) -> Self {
        Self::with(limits, Arc::default(), Some(Instant::now()))
    }

    /// Makes this the state of a new instance, whose clock has yet to be set.
    #[inline]
    pub fn renew(&mut self, limits: &Limits) {
        // Blocks of the old instance that are still about must not be freed in the new one.
        let is_idle = Arc::strong_count(&self.releases) == 1 && !self.releases.pending();
        let releases = if is_idle { self.releases.clone() } else { Arc::default() };
        *self = Self::with(limits.clone(), releases, None);
    }

    #[inline(always)]
    fn with(limits: Limits, releases: Arc<Releases>, started: Option<Instant>) -> Self {
        Self {
            owner: Owner::unique(),
            limits,
            fault: None,
            stack_base: None,
            deadline: None,
            idle_stack_pointer: None,
            allocating: false,
            releasing: false,
            releases,
            extensions: Extensions::default(),
            started,
            cancel: None,
            remapped: None,
            window: 0..0,
            borrow_lock: None,
            kept: Mutex::default(),
            stderr: Vec::new(),
            callbacks: Mutex::default(),
            used: 0,
            free_stack: USUAL_STACK as usize,
        }
    }

    #[inline]
    pub fn callbacks(&mut self) -> &mut Callbacks {
        self.callbacks.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn alive(&self) -> Result<()> {
        match &self.fault {
            None => Ok(()),
            Some(fault) => Err(fault.clone().into()),
        }
    }

    /// Ends the instance, and drops the extensions that end with it. Gives the first fault that it
    /// has had.
    #[cold]
    pub fn end(&mut self, fault: Fault) -> Fault {
        self.extensions.end_with_fault();
        self.fault.get_or_insert(fault).clone()
    }

    /// Ends the instance for an answer that no working guest gives.
    #[cold]
    pub fn corrupt(&mut self, message: impl std::fmt::Display) -> Error {
        self.end(Fault::new(FaultKind::Corrupt, message)).into()
    }

    /// Notes where the C stack starts. Fails if the rest of memory is more than the limit allows.
    pub fn set_stack(&mut self, top: Option<u64>) -> Result<()> {
        self.idle_stack_pointer = top;
        self.free_stack = top.map_or(0, offset_of).min(USUAL_STACK as usize);
        self.charge(0).map(drop)
    }

    /// Counts more memory against the limit. If there is no room, the result is a fault, or
    /// `Ok(false)` while the host is allocating.
    pub fn charge(&mut self, bytes: usize) -> Result<bool> {
        let used = self.used.saturating_add(bytes);
        let (wanted, limit) = (used.saturating_sub(self.free_stack), self.limits.memory);
        if wanted <= limit {
            self.used = used;
            Ok(true)
        } else if self.allocating {
            Ok(false)
        } else {
            let message = format!("{wanted} bytes of memory are needed and the limit is {limit}");
            Err(Fault::new(FaultKind::MemoryLimit, message).into())
        }
    }

    /// Whether the limit has room for these bytes, which are then counted. A refusal is no fault.
    pub fn try_charge(&mut self, bytes: usize) -> bool {
        matches!(self.charge(bytes), Ok(true))
    }

    pub fn stderr(&self) -> &[u8] {
        stderr_tail(&self.stderr)
    }

    pub fn write_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend_from_slice(stderr_tail(bytes));
        if self.stderr.len() > 2 * STDERR_SIZE {
            self.stderr.drain(..self.stderr.len() - STDERR_SIZE);
        }
    }

    pub fn wait_limit(&self) -> WaitLimit<'_> {
        WaitLimit { deadline: self.deadline, cancel: self.cancel.as_deref() }
    }

    /// Fails if the running call has outlasted its deadline, or has been cancelled.
    pub fn check_deadline(&self) -> Result<()> {
        if self.cancel.as_deref().is_some_and(Cancel::is_set) {
            return Err(Fault::cancelled().into());
        }
        match (self.deadline, self.limits.deadline) {
            (Some(end), Some(allowed)) if Instant::now() >= end => {
                let message = format!("the call took longer than its deadline of {allowed:?}");
                Err(Fault::new(FaultKind::Timeout, message).into())
            }
            _ => Ok(()),
        }
    }
}

fn stderr_tail(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(STDERR_SIZE)..]
}

/// Records that other pages have been mapped over these whole pages of an instance's memory, so
/// that a pool builds the slot's mappings anew before its next tenant.
pub fn mark_remapped(cx: &mut Context, pages: Range<usize>) {
    let all = cx.state_mut().remapped.get_or_insert(pages.clone());
    *all = all.start.min(pages.start)..all.end.max(pages.end);
}
