//! Clocks and sleep.

use std::time::{Duration, Instant, SystemTime};

use super::errno::{WasiError, WasiResult};
use super::{Wasi, pointer};
use crate::Context;

const REALTIME: u64 = 0;
/// The monotonic clock and the two CPU-time clocks, which all count from the instance's start.
const ELAPSED: std::ops::RangeInclusive<u64> = 1..=3;
/// The step of all clocks, in nanoseconds. A finer one would only help a guest to time the host's
/// caches.
const RESOLUTION: u64 = 1000;
const MAX_SUBSCRIPTIONS: u64 = 1024;
const ABSOLUTE: u64 = 1;

fn now(cx: &mut Context, clock: u64) -> Result<u64, WasiError> {
    let time = if clock == REALTIME {
        Wasi::of(cx.state_mut()).observed_host = true;
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    } else if ELAPSED.contains(&clock) {
        cx.state().started.map(|started| started.elapsed()).unwrap_or_default()
    } else {
        return Err(WasiError::INVALID);
    };
    Ok(time.as_nanos() as u64 / RESOLUTION * RESOLUTION)
}

pub(super) fn time(cx: &mut Context, clock: u64, out: u64) -> WasiResult {
    let time = now(cx, clock)?;
    Ok(cx.set(pointer(out), time)?)
}

pub(super) fn resolution(cx: &mut Context, clock: u64, out: u64) -> WasiResult {
    if clock != REALTIME && !ELAPSED.contains(&clock) {
        return Err(WasiError::INVALID);
    }
    Ok(cx.set(pointer(out), RESOLUTION)?)
}

/// Reports the subscriptions that are due first. A descriptor is due at once, as a regular file
/// is in POSIX, and it is the read or the write that may then be refused.
pub(super) fn poll(cx: &mut Context, wanted: u64, events: u64, count: u64, out: u64) -> WasiResult {
    if count > MAX_SUBSCRIPTIONS {
        return Err(WasiError::INVALID);
    }
    let mut waits = Vec::new();
    for subscription in cx.copy_out(pointer::<[u64; 6]>(wanted).span(count as usize))? {
        let [user_data, tag, subject, timeout, _precision, flags] = subscription;
        let (tag, subject) = (tag & 0xff, subject & 0xffff_ffff);
        let (nanos, errno) = match tag {
            0 if flags & ABSOLUTE != 0 => (timeout.saturating_sub(now(cx, subject)?), 0),
            0 => (timeout, 0),
            1 | 2 => match Wasi::of(cx.state_mut()).descriptors.get(subject) {
                Err(WasiError::Errno(errno)) => (0, errno),
                _ => (0, 0),
            },
            _ => return Err(WasiError::INVALID),
        };
        // An event has the user's data, an errno in 16 bits, the tag, and a byte count and flags.
        waits.push((nanos, [user_data, u64::from(errno) | tag << 16, 0, 0]));
    }
    let nanos = waits.iter().map(|wait| wait.0).min().ok_or(WasiError::INVALID)?;
    let due: Vec<_> = waits.iter().filter(|wait| wait.0 == nanos).map(|wait| wait.1).collect();
    let start = Instant::now();
    while let Some(left) = Duration::from_nanos(nanos).checked_sub(start.elapsed())
        && let Some(step) = cx.state().wait_limit().step()
    {
        std::thread::sleep(left.min(step));
    }
    cx.state().check_deadline()?;
    cx.view_mut(pointer::<[u64; 4]>(events).span(due.len()))?.copy_from_slice(&due);
    Ok(cx.set(pointer(out), due.len())?)
}
