//! The host's time zone. Its C library answers, so a guest reads the zone as native code would.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;

use super::{Wasi, pointer};
use crate::{Context, Result};

const NAME_SIZE: usize = 16;

/// `zone-at` of `guest.wit`.
pub(crate) fn describe(cx: &mut Context, args: &[u64]) -> Result<u64> {
    Wasi::of(cx.state_mut()).observed_host = true;
    let [seconds, into] = *args else { return Ok(0) };
    let Some(time) = calendar(libc::localtime_r, seconds) else { return Ok(0) };
    let mut answer = [time.tm_gmtoff as i32, (time.tm_isdst > 0).into(), 0, 0, 0, 0];
    if !time.tm_zone.is_null() {
        // SAFETY: `localtime_r` has stored a string of the C library's, which that never frees.
        let name = unsafe { CStr::from_ptr(time.tm_zone) }.to_bytes();
        let len = name.len().min(NAME_SIZE - 1);
        bytemuck::cast_slice_mut(&mut answer[2..])[..len].copy_from_slice(&name[..len]);
    }
    Ok(cx.set(pointer(into), answer).is_ok().into())
}

/// `from-local` of `guest.wit`.
pub(crate) fn from_local(cx: &mut Context, args: &[u64]) -> Result<u64> {
    Wasi::of(cx.state_mut()).observed_host = true;
    let [seconds, is_daylight] = *args else { return Ok(u64::MAX) };
    let Some(mut time) = calendar(libc::gmtime_r, seconds) else { return Ok(u64::MAX) };
    time.tm_isdst = (is_daylight as i32).signum();
    // SAFETY: it reads and writes only this struct, whose fields are all in their ranges.
    Ok(unsafe { libc::mktime(&mut time) } as u64)
}

type Convert = unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm;

/// `None` if the year is out of range.
fn calendar(convert: Convert, seconds: u64) -> Option<libc::tm> {
    #[allow(clippy::useless_conversion, reason = "`time_t` has 32 bits on some hosts")]
    let seconds: libc::time_t = seconds.cast_signed().try_into().ok()?;
    let mut time = MaybeUninit::zeroed();
    // SAFETY: both callers pass a function that takes any time and writes only to the struct, for
    // which zeros are valid too.
    unsafe { (!convert(&seconds, time.as_mut_ptr()).is_null()).then(|| time.assume_init()) }
}
