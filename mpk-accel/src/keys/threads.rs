//! Changes the rights of threads that are running already.
//!
//! Safe code can hand a view of a slot to any thread, and that thread may pass it straight to a
//! system call. So every thread needs the rights beforehand. No system call sets another thread's,
//! but a signal handler can edit the ones that its thread gets back when it returns.

use std::arch::x86_64::__cpuid_count;
use std::collections::HashSet;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::{Duration, Instant};
use std::{fs, io, mem, ptr, thread};

use crate::keys::GRANTED;
use crate::system::check;

const TIMEOUT: Duration = Duration::from_secs(3);
/// The rights register's number among the parts of an `xsave` area.
const PART: u32 = 9;
/// Where such an area lists the parts that it holds.
const PARTS_HELD: usize = 512;

static MASK: AtomicU32 = AtomicU32::new(0);
static DENIED: AtomicU32 = AtomicU32::new(0);
static OFFSET: AtomicU32 = AtomicU32::new(0);
/// The thread that has run the handler last.
static ANSWERED: AtomicI32 = AtomicI32::new(0);
/// The value of `ANSWERED` if the thread was inside another handler, whose return would undo the
/// change.
const ASK_AGAIN: c_int = -1;

/// Replaces the bits in `mask` of every thread's rights. After an error some threads have the new
/// rights and some the old.
///
/// # Safety
///
/// The caller must hold the allocator, and no thread may touch what this closes.
pub unsafe fn change_everywhere(mask: u32, denied: u32) -> io::Result<()> {
    MASK.store(mask, SeqCst);
    DENIED.store(denied, SeqCst);
    OFFSET.store(__cpuid_count(0xd, PART).ebx, SeqCst);
    let signal = TemporarySignal::new()?;
    // A thread that starts meanwhile may have taken its rights from one that had not answered.
    let mut done = HashSet::<c_int>::new();
    loop {
        let mut fresh = Vec::new();
        for entry in fs::read_dir("/proc/self/task")? {
            let id = entry?.file_name().to_str().and_then(|id| id.parse().ok());
            fresh.extend(id.filter(|id| done.insert(*id)));
        }
        if fresh.is_empty() {
            break;
        }
        fresh.into_iter().try_for_each(|thread| ask(thread, signal.0))?;
    }
    if super::read() & mask != denied {
        return Err(io::Error::other("the kernel ignores a signal handler's change of rights"));
    }
    Ok(())
}

fn ask(thread: c_int, signal: c_int) -> io::Result<()> {
    // SAFETY: the signal is 0 or has our handler, and the thread is one of this process's.
    let send =
        |signal: c_int| unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, signal) };
    let start = Instant::now();
    ANSWERED.store(0, SeqCst);
    let mut status = send(signal);
    while status == 0 && ANSWERED.load(SeqCst) != thread {
        if start.elapsed() > TIMEOUT {
            return Err(io::Error::other(format!("the thread {thread} blocks signals")));
        }
        // The pause grows, or the signals would hold up the very handler that has to end.
        let pause = start.elapsed() / 8;
        thread::sleep(pause.clamp(Duration::from_micros(50), Duration::from_millis(5)));
        let again = ANSWERED.compare_exchange(ASK_AGAIN, 0, SeqCst, SeqCst).is_ok();
        status = send(if again { signal } else { 0 });
    }
    let error = io::Error::last_os_error();
    if status == 0 || error.raw_os_error() == Some(libc::ESRCH) { Ok(()) } else { Err(error) }
}

extern "C" fn edit_rights(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the thread's context. On a CPU with keys, its floating-point state
    // is an `xsave` area in the standard form, with room for the rights at that offset.
    unsafe {
        let context = context.cast::<libc::ucontext_t>();
        let (registers, stack) = (&raw const (*context).uc_mcontext.gregs, (*context).uc_stack);
        // Only a handler runs on the alternate stack, as those of traps do.
        let pointer = (*registers)[libc::REG_RSP as usize] as usize;
        if pointer.wrapping_sub(stack.ss_sp.addr()) < stack.ss_size {
            return ANSWERED.store(ASK_AGAIN, SeqCst);
        }
        // Its address follows the general registers, in a field that musl's bindings hide.
        let area = registers.add(1).cast::<*mut u8>().read();
        let held = area.add(PARTS_HELD).cast::<u64>();
        let rights = area.add(OFFSET.load(SeqCst) as usize).cast::<u32>();
        let before = if *held >> PART & 1 == 1 { *rights } else { 0 };
        let (mask, denied) = (MASK.load(SeqCst), DENIED.load(SeqCst));
        *rights = before & !mask | denied;
        GRANTED.with(|it| it.store(it.load(SeqCst) & !mask | mask & !denied, SeqCst));
        *held |= 1 << PART;
        ANSWERED.store(libc::syscall(libc::SYS_gettid) as c_int, SeqCst);
    }
}

/// A real-time signal that the program does not handle, with our handler for the time being.
struct TemporarySignal(c_int);

impl TemporarySignal {
    fn new() -> io::Result<Self> {
        let unused = (libc::SIGRTMIN()..libc::SIGRTMAX()).rev().find(|signal| {
            // SAFETY: zeros are a valid `sigaction`, and this only reads the signal's.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(*signal, ptr::null(), &mut action) == 0
                    && action.sa_sigaction == libc::SIG_DFL
            }
        });
        let signal = Self(unused.ok_or_else(|| io::Error::other("no real-time signal is free"))?);
        signal.handle(edit_rights as *const () as usize)?;
        Ok(signal)
    }

    fn handle(&self, handler: libc::sighandler_t) -> io::Result<()> {
        // SAFETY: the handler is ours or one of the two special values. Other signals are held
        // back while it runs, so that none of their handlers leaves it unfinished.
        let status = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handler;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(self.0, &action, ptr::null_mut())
        };
        check(status)
    }
}

impl Drop for TemporarySignal {
    fn drop(&mut self) {
        // Ignoring a signal discards it where it is still pending.
        let _ = self.handle(libc::SIG_IGN).and_then(|()| self.handle(libc::SIG_DFL));
    }
}
