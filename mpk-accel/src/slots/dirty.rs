//! Asks the kernel which pages of a private mapping have contents of their own.
//!
//! That is every page that has been written, by the guest, the host or a system call, wherever it
//! is now. `PAGEMAP_SCAN` needs Linux 6.7.

use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use crate::fork::OnFork;
use crate::system::page_size;

const PAGEMAP_SCAN: u32 = 0xc060_6610;
const FILE: u64 = 1 << 2;
const PRESENT: u64 = 1 << 3;
const SWAPPED: u64 = 1 << 4;
const ZERO_PAGE: u64 = 1 << 5;
const RUNS: usize = 64;

const UNOPENED: i32 = -2;
const ABSENT: i32 = -1;
static PAGEMAP: AtomicI32 = AtomicI32::new(UNOPENED);
static HAS_WORKED: AtomicBool = AtomicBool::new(false);

#[repr(C)]
#[derive(Default)]
struct Request {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    runs: u64,
    runs_len: u64,
    max_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    reported: u64,
}

#[repr(C)]
struct Run {
    start: u64,
    end: u64,
    categories: u64,
}

/// Calls `visit` with runs of written pages among these addresses, in order, for at most
/// `max_pages`. Gives the address from which nothing is known: the start if the kernel does not
/// say, and the end if every written page has been visited.
pub fn scan(
    range: Range<usize>,
    mut max_pages: usize,
    mut visit: impl FnMut(Range<usize>),
) -> usize {
    let (pagemap, mut known) = (pagemap(), range.start);
    while pagemap >= 0 && max_pages > 0 && known < range.end {
        let mut runs = [const { MaybeUninit::<Run>::uninit() }; RUNS];
        let mut request = Request {
            size: size_of::<Request>() as u64,
            start: known as u64,
            end: range.end as u64,
            runs: runs.as_mut_ptr().expose_provenance() as u64,
            runs_len: RUNS as u64,
            max_pages: max_pages as u64,
            inverted: FILE | ZERO_PAGE,
            all_of: FILE | ZERO_PAGE,
            any_of: PRESENT | SWAPPED,
            ..Request::default()
        };
        // SAFETY: the kernel writes to the request, and to as many runs as it has room for.
        let found = unsafe { libc::ioctl(pagemap, PAGEMAP_SCAN as _, &raw mut request) };
        let Ok(found) = usize::try_from(found) else {
            // If it used to work, the program has closed the descriptor.
            let next = if HAS_WORKED.swap(false, Ordering::Relaxed) { UNOPENED } else { pagemap };
            let _ = PAGEMAP.compare_exchange(pagemap, next, Ordering::AcqRel, Ordering::Acquire);
            break;
        };
        if !HAS_WORKED.load(Ordering::Relaxed) {
            HAS_WORKED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the kernel has written that many.
        for run in unsafe { runs[..found].assume_init_ref() } {
            let run = run.start as usize..run.end as usize;
            if run.start < known || run.end > range.end {
                return known;
            }
            max_pages = max_pages.saturating_sub(run.len() >> page_size().trailing_zeros());
            known = run.end;
            visit(run);
        }
        if found < RUNS && max_pages > 0 {
            return if request.walk_end == range.end as u64 { range.end } else { known };
        }
    }
    known
}

#[inline]
pub fn pagemap() -> i32 {
    match PAGEMAP.load(Ordering::Acquire) {
        UNOPENED => open(),
        fd => fd,
    }
}

#[cold]
fn open() -> i32 {
    /// A forked child opens the file again, since the inherited descriptor describes the parent.
    extern "C" fn forget() {
        PAGEMAP.store(UNOPENED, Ordering::Release);
    }
    static FORGET: OnFork = OnFork::new(forget);
    let file = File::open("/proc/self/pagemap").ok().filter(|_| FORGET.register());
    let fd = file.as_ref().map_or(ABSENT, File::as_raw_fd);
    match PAGEMAP.compare_exchange(UNOPENED, fd, Ordering::AcqRel, Ordering::Acquire) {
        Ok(_) => file.map_or(ABSENT, File::into_raw_fd),
        Err(first) => first,
    }
}
