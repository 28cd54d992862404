//! The CPU time that a server spends in its codecs.

use std::sync::atomic::{AtomicU64, Ordering};

static NANOSECONDS: AtomicU64 = AtomicU64::new(0);

pub fn in_codec<T>(work: impl FnOnce() -> T) -> T {
    let (start, result) = (thread_time(), work());
    NANOSECONDS.fetch_add(thread_time() - start, Ordering::Relaxed);
    result
}

pub fn metrics() -> String {
    format!("codec_nanoseconds {}\n", NANOSECONDS.load(Ordering::Relaxed))
}

fn thread_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
