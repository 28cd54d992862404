//! The calls on an open descriptor, other than reading and writing.

use super::descriptors::{Descriptor, GrantedIo, Status};
use super::errno::{WasiError, WasiResult};
use super::{Wasi, pointer};
use crate::Context;

pub(super) const RIGHT_TO_READ: u64 = 1 << 1;
pub(super) const RIGHT_TO_WRITE: u64 = 1 << 6;
const RIGHTS_TO_SEEK_AND_TELL: u64 = 1 << 2 | 1 << 5;
const ALL_RIGHTS: u64 = (1 << 30) - 1;
pub(super) const FOLDER: u64 = 3;
pub(super) const REGULAR_FILE: u64 = 4;
pub(super) const APPEND: u64 = 1;

pub(super) fn open(cx: &mut Context, fd: u64) -> Result<&mut Descriptor, WasiError> {
    Wasi::of(cx.state_mut()).descriptors.get(fd)
}

/// WASI's number for a folder, a regular file, or anything else.
fn kind(descriptor: &Descriptor) -> u64 {
    match (descriptor.is_folder, descriptor.access.seek) {
        (true, _) => FOLDER,
        (_, true) => REGULAR_FILE,
        _ => 0,
    }
}

pub(super) fn describe(cx: &mut Context, fd: u64, out: u64) -> WasiResult {
    let descriptor = open(cx, fd)?;
    let access = descriptor.access;
    let given = |bits, has: bool| if has { bits } else { 0 };
    let rights = given(RIGHT_TO_READ, access.read)
        | given(RIGHT_TO_WRITE, access.write)
        | given(RIGHTS_TO_SEEK_AND_TELL, access.seek);
    // The C library asks only for rights that the folder passes on, and opening checks them.
    let passed_on = given(ALL_RIGHTS, descriptor.is_folder);
    let kind_and_flags = kind(descriptor) | given(APPEND, access.append) << 16;
    Ok(cx.set(pointer(out), [kind_and_flags, rights | passed_on, passed_on])?)
}

/// Only the flag to append has an effect.
pub(super) fn set_flags(cx: &mut Context, fd: u64, flags: u64) -> WasiResult {
    let descriptor = open(cx, fd)?;
    let always = descriptor.io.as_ref().is_some_and(|io| io.access().append);
    descriptor.access.append = always || flags & APPEND != 0;
    Ok(())
}

pub(super) fn status(cx: &mut Context, descriptor: &Descriptor, out: u64) -> WasiResult {
    write_status(cx, (descriptor.status()?, descriptor.inode), kind(descriptor), out)
}

pub(super) fn write_status(
    cx: &mut Context,
    (status, inode): (Status, u64),
    kind: u64,
    out: u64,
) -> WasiResult {
    let (device, links, time) = (1, 1, status.modified);
    let fields = [device, inode, kind, links, status.size, time, time, time];
    Ok(cx.set(pointer(out), fields)?)
}

pub(super) fn seek(cx: &mut Context, fd: u64, offset: u64, whence: u64, out: u64) -> WasiResult {
    let descriptor = open(cx, fd)?;
    let base = match whence {
        _ if !descriptor.access.seek => return Err(WasiError::NOT_SEEKABLE),
        0 => 0,
        1 => descriptor.position,
        2 => descriptor.status()?.size,
        _ => return Err(WasiError::INVALID),
    };
    let position = base.checked_add_signed(offset.cast_signed());
    let position = position.filter(|at| at.cast_signed() >= 0).ok_or(WasiError::INVALID)?;
    cx.set(pointer(out), position)?;
    open(cx, fd)?.position = position;
    Ok(())
}

/// The regular file behind a descriptor that is open for writing.
fn writable(descriptor: &Descriptor) -> Result<&dyn GrantedIo, WasiError> {
    match &descriptor.io {
        _ if !descriptor.access.write => Err(WasiError::BAD_DESCRIPTOR),
        Some(io) if descriptor.access.seek => Ok(&**io),
        _ => Err(WasiError::INVALID),
    }
}

pub(super) fn set_size(descriptor: &Descriptor, size: u64) -> WasiResult {
    writable(descriptor)?.set_size(size)
}

pub(super) fn allocate(descriptor: &Descriptor, offset: u64, len: u64) -> WasiResult {
    let (file, end) = (writable(descriptor)?, offset.saturating_add(len));
    if end > descriptor.status()?.size { file.set_size(end) } else { Ok(()) }
}

pub(super) fn sync(descriptor: &Descriptor) -> WasiResult {
    match &descriptor.io {
        // A folder is never open for writing.
        Some(io) if descriptor.access.write || descriptor.access.seek => io.sync(),
        _ => Ok(()),
    }
}
