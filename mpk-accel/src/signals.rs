//! Handlers for traps that live beside the application's own.
//!
//! A trap's handler runs on the alternate stack and rewrites the interrupted registers. Another
//! handler that nests inside it, such as a profiler's, would land on that stack even without
//! `SA_ONSTACK`, and would unwind through registers that are half written. So a trap's handler
//! blocks every signal, and lifts that for a handler to which it passes one on.

#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, OnceLock};
use std::{io, mem};

use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, sigset_t};

use crate::poison::lock;
use crate::stack::Stack;
use crate::system::check;

/// The size of an alternate stack. It is as much as Wasmtime asks for, so that Wasmtime does not
/// replace it.
const ALTERNATE_STACK: usize = 256 << 10;

/// Held while actions change, so that one back end never saves the other's unfinished action.
static CHANGING: Mutex<()> = Mutex::new(());

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The signals that one handler takes, each with the action that it had before.
pub struct Chain<const N: usize> {
    signals: [c_int; N],
    previous: [OnceLock<libc::sigaction>; N],
}

impl<const N: usize> Chain<N> {
    /// A chain that is not installed yet.
    pub const fn new(signals: [c_int; N]) -> Self {
        Self { signals, previous: [const { OnceLock::new() }; N] }
    }

    /// Puts `handler` in front of each signal's action, unless that has been done.
    ///
    /// # Safety
    ///
    /// `handler` must be sound as a signal handler on any thread.
    pub unsafe fn install(&self, handler: Handler) -> io::Result<()> {
        let _changing = lock(&CHANGING);
        for (signal, previous) in self.signals.into_iter().zip(&self.previous) {
            let mut ours = action(signal);
            if previous.set(ours).is_ok() {
                ours.sa_sigaction = (handler as *const ()).addr();
                // Rust's handler for a full stack needs the alternate one.
                ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
                ours.sa_mask = every_signal();
                // SAFETY: the caller vouches for the handler, and the action before it is saved.
                check(unsafe { libc::sigaction(signal, &ours, null_mut()) })?;
            }
        }
        Ok(())
    }

    /// Does what the kernel would have done with the action that the signal had before.
    ///
    /// # Safety
    ///
    /// The arguments must be those of this chain's running handler.
    pub unsafe fn pass_on(&self, signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        let slot = self.signals.into_iter().zip(&self.previous).find(|(other, _)| *other == signal);
        let Some(previous) = slot.and_then(|(_, previous)| previous.get()) else { return };
        // SAFETY: the arguments are the kernel's, and the action's flags give its handler's type.
        unsafe {
            let from_cpu = (*info).si_code > 0;
            match previous.sa_sigaction {
                SIG_IGN if !from_cpu => {}
                // A fault happens again when the handler returns. A signal that was sent does not.
                SIG_DFL | SIG_IGN => {
                    libc::signal(signal, SIG_DFL);
                    if !from_cpu {
                        libc::raise(signal);
                    }
                }
                handler => {
                    if previous.sa_flags & SA_RESETHAND != 0 {
                        libc::signal(signal, SIG_DFL);
                    }
                    let ours = change_mask(libc::SIG_BLOCK, None);
                    // If the mask is not the one that this chain installs, a later handler has
                    // called this one, and its mask stays.
                    if blocks_everything(&ours) && !context.is_null() {
                        let interrupted = &(*context.cast::<libc::ucontext_t>()).uc_sigmask;
                        let theirs = mask_of(previous, signal, interrupted);
                        change_mask(libc::SIG_SETMASK, Some(&theirs));
                    }
                    if previous.sa_flags & SA_SIGINFO != 0 {
                        mem::transmute::<usize, Handler>(handler)(signal, info, context);
                    } else {
                        mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal);
                    }
                    change_mask(libc::SIG_SETMASK, Some(&ours));
                }
            }
        }
    }
}

/// Runs `install`, and makes the handlers for traps that it installs block every signal.
///
/// Wasmtime's handler calls the previous one directly, with its own mask. So this first installs a
/// chain beneath it, which gives the application's handlers their own masks back.
pub fn mask_trap_handlers<T>(install: impl FnOnce() -> T) -> T {
    static BENEATH: Chain<3> = Chain::new([libc::SIGSEGV, libc::SIGILL, libc::SIGFPE]);
    unsafe extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: this is the chain's handler, and these are its arguments.
        unsafe { BENEATH.pass_on(signal, info, context) }
    }
    // SAFETY: the handler only does what the action before it would have done.
    if unsafe { BENEATH.install(pass_on) }.is_err() {
        return install();
    }
    let _changing = lock(&CHANGING);
    let before = BENEATH.signals.map(|signal| (signal, action(signal).sa_sigaction));
    let result = install();
    for (signal, handler) in before {
        let mut theirs = action(signal);
        if theirs.sa_sigaction != handler {
            theirs.sa_mask = every_signal();
            // SAFETY: it is the action that is installed already, but for its mask.
            unsafe { libc::sigaction(signal, &theirs, null_mut()) };
        }
    }
    result
}

/// Runs `work` where no signal handler can interrupt it.
pub fn without_signals(work: impl FnOnce()) {
    let before = change_mask(libc::SIG_BLOCK, Some(&every_signal()));
    work();
    change_mask(libc::SIG_SETMASK, Some(&before));
}

/// Gives the thread an alternate stack on which a deadline's signal fits on top of another handler.
/// The one from Rust's runtime has room for little more than one signal's registers.
///
/// If the system has no room, the thread keeps the stack that it has.
pub fn widen_alternate_stack() {
    thread_local!(static STACK: OnceCell<Option<AlternateStack>> = const { OnceCell::new() });
    if alternate_stack().ss_size < ALTERNATE_STACK {
        _ = STACK.try_with(|stack| _ = stack.get_or_init(AlternateStack::new));
    }
}

struct AlternateStack(ManuallyDrop<Stack>);

impl AlternateStack {
    fn new() -> Option<Self> {
        let memory = Stack::new(0, ALTERNATE_STACK).ok()?;
        let stack =
            libc::stack_t { ss_sp: memory.base().cast(), ss_flags: 0, ss_size: memory.size() };
        // SAFETY: `drop` takes the stack out of use before its memory goes.
        let installed = unsafe { libc::sigaltstack(&stack, null_mut()) == 0 };
        installed.then(|| Self(ManuallyDrop::new(memory)))
    }
}

impl Drop for AlternateStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        let is_installed = alternate_stack().ss_sp == self.0.base().cast();
        // SAFETY: the memory goes only if it is not the thread's stack, or has just ceased to be.
        unsafe {
            if !is_installed || libc::sigaltstack(&none, null_mut()) == 0 {
                ManuallyDrop::drop(&mut self.0);
            }
        }
    }
}

fn alternate_stack() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: with no new stack, this only writes to `stack`.
    unsafe { libc::sigaltstack(null(), &mut stack) };
    stack
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and with no new action this only writes to it.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

/// The mask under which the kernel runs this action's handler.
fn mask_of(action: &libc::sigaction, signal: c_int, interrupted: &sigset_t) -> sigset_t {
    let mut mask = action.sa_mask;
    let deferred = (action.sa_flags & SA_NODEFER == 0).then_some(signal);
    for signal in (1..=libc::SIGRTMAX()).filter(|it| has(interrupted, *it)).chain(deferred) {
        // SAFETY: the set is initialised, and the call checks the number.
        unsafe { libc::sigaddset(&mut mask, signal) };
    }
    mask
}

fn blocks_everything(mask: &sigset_t) -> bool {
    (1..32).all(|signal| matches!(signal, libc::SIGKILL | libc::SIGSTOP) || has(mask, signal))
}

fn has(set: &sigset_t, signal: c_int) -> bool {
    // SAFETY: the set is initialised, and the call checks the number.
    unsafe { libc::sigismember(set, signal) == 1 }
}

fn every_signal() -> sigset_t {
    // SAFETY: zeros are a valid set, and the call only writes to it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigfillset(&mut set);
        set
    }
}

/// Gives the thread's mask from before the change.
fn change_mask(how: c_int, set: Option<&sigset_t>) -> sigset_t {
    // SAFETY: zeros are a valid set, and the new one is null or comes from a reference.
    unsafe {
        let mut before = mem::zeroed();
        libc::pthread_sigmask(how, set.map_or(null(), std::ptr::from_ref), &mut before);
        before
    }
}
