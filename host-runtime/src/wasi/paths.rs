//! The calls that take a path. A path is compared with the names of the granted files, and is then
//! passed to the guest's [`FileSystem`] if it has one.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::descriptors::{Descriptor, Entry, FileSystem, Opening, is_folder_name};
use super::errno::{WasiError, WasiResult};
use super::files::{self, APPEND, RIGHT_TO_READ, RIGHT_TO_WRITE};
use super::{Wasi, pointer};
use crate::Context;

const FOLDER_NAME: u8 = b'/';
pub(super) const MAX_PATH: u64 = 4096;
const CREATE: u64 = 1;
const FOLDER_ONLY: u64 = 2;
const EXCLUSIVE: u64 = 4;
const TRUNCATE: u64 = 8;

/// The folder's descriptor, and the address and the length of a path in it.
pub(super) type Path = [u64; 3];
/// A file system, and an absolute path in it.
type HostPath = (Arc<dyn FileSystem>, PathBuf);

fn folder(cx: &mut Context, fd: u64, otherwise: WasiError) -> Result<Descriptor, WasiError> {
    Some(files::open(cx, fd)?).filter(|it| it.is_folder).cloned().ok_or(otherwise)
}

/// A fresh descriptor with all the access that was granted, if there is such a name.
fn look_up(cx: &mut Context, [fd, path, len]: Path) -> Result<Option<Descriptor>, WasiError> {
    Wasi::of(cx.state_mut()).observed_host = true;
    let folder = folder(cx, fd, WasiError::NOT_A_FOLDER)?;
    if len > MAX_PATH {
        return Err(WasiError::NAME_TOO_LONG);
    }
    if folder.path.is_some() {
        return Ok(None);
    }
    let granted = Wasi::of(cx.state_mut()).granted.clone();
    let name = cx.view_at(path, len as usize)?;
    Ok(match granted.find(name) {
        Some(index) => Some(Descriptor::of_file(&granted, index)),
        None => is_folder_name(name).then_some(folder),
    })
}

/// `None` unless the guest has a file system, and no granted file has this name.
fn on_host(cx: &mut Context, [fd, path, len]: Path) -> Result<Option<HostPath>, WasiError> {
    let Some(system) = Wasi::of(cx.state_mut()).file_system.clone() else { return Ok(None) };
    if look_up(cx, [fd, path, len])?.is_some_and(|it| !it.is_folder) {
        return Ok(None);
    }
    let base = files::open(cx, fd)?.path.as_deref().map_or(PathBuf::from("/"), PathBuf::from);
    let name = OsStr::from_bytes(cx.view_at(path, len as usize)?);
    // Each file has one spelling, so that its own grant applies to it. A `..` stays, and is refused.
    Ok(Some((system, base.join(name).components().collect())))
}

pub(super) fn describe_folder(cx: &mut Context, fd: u64, out: u64) -> WasiResult {
    folder(cx, fd, WasiError::BAD_DESCRIPTOR)?;
    // The tag of a folder, and the length of its name.
    Ok(cx.set(pointer(out), [0u64, 1])?)
}

pub(super) fn folder_name(cx: &mut Context, fd: u64, out: u64, len: u64) -> WasiResult {
    folder(cx, fd, WasiError::BAD_DESCRIPTOR)?;
    if len == 0 {
        return Err(WasiError::NAME_TOO_LONG);
    }
    Ok(cx.set(pointer(out), FOLDER_NAME)?)
}

pub(super) fn open(
    cx: &mut Context,
    path: Path,
    [how, rights, flags, out]: [u64; 4],
) -> WasiResult {
    let missing = if how & CREATE != 0 { WasiError::DENIED } else { WasiError::NOT_FOUND };
    let (read, write) = (rights & RIGHT_TO_READ != 0, rights & RIGHT_TO_WRITE != 0);
    let (create, exclusive, truncate) =
        (how & CREATE != 0, how & EXCLUSIVE != 0, how & TRUNCATE != 0);
    let mut descriptor = match on_host(cx, path)? {
        Some((system, path))
            if how & FOLDER_ONLY != 0 && system.status(&path).is_ok_and(|it| !it.0.is_folder) =>
        {
            return Err(WasiError::NOT_A_FOLDER);
        }
        Some((system, path)) => system.open(&path, Opening { read, write, create, exclusive })?,
        None => {
            let mut descriptor = look_up(cx, path)?.ok_or(missing)?;
            let access = &mut descriptor.access;
            if create && exclusive {
                return Err(WasiError::EXISTS);
            } else if descriptor.is_folder
                || (read && !access.read)
                || (write || truncate) && !access.write
            {
                return Err(WasiError::DENIED);
            } else if how & FOLDER_ONLY != 0 {
                return Err(WasiError::NOT_A_FOLDER);
            }
            (access.read, access.write) = (read, write);
            descriptor
        }
    };
    descriptor.access.append |= flags & APPEND != 0;
    cx.get(pointer::<u32>(out))?;
    let (fd, place) = Wasi::of(cx.state_mut()).descriptors.vacancy()?;
    if truncate && write && descriptor.access.seek {
        files::set_size(&descriptor, 0)?;
    }
    *place = Some(descriptor);
    Ok(cx.set(pointer(out), fd)?)
}

pub(super) fn status(cx: &mut Context, path: Path, out: u64) -> WasiResult {
    if let Some((system, path)) = on_host(cx, path)? {
        let found = system.status(&path)?;
        let kind = if found.0.is_folder { files::FOLDER } else { files::REGULAR_FILE };
        return files::write_status(cx, found, kind, out);
    }
    let descriptor = look_up(cx, path)?.ok_or(WasiError::NOT_FOUND)?;
    files::status(cx, &descriptor, out)
}

pub(super) fn remove(cx: &mut Context, path: Path) -> WasiResult {
    match on_host(cx, path)? {
        Some((system, path)) => system.remove(&path),
        None => refuse(cx, path, WasiError::DENIED),
    }
}

/// Fails a call that needs `path` to exist.
pub(super) fn refuse(cx: &mut Context, path: Path, error: WasiError) -> WasiResult {
    match on_host(cx, path)? {
        Some((system, path)) => _ = system.status(&path)?,
        None => drop(look_up(cx, path)?.ok_or(WasiError::NOT_FOUND)?),
    }
    Err(error)
}

/// Writes the entries that follow a cookie. The last is cut short if the buffer ends in it.
pub(super) fn list(cx: &mut Context, fd: u64, [into, len, cookie, out]: [u64; 4]) -> WasiResult {
    let path = files::open(cx, fd)?.path.clone();
    let system = Wasi::of(cx.state_mut()).file_system.clone();
    let (path, system) = path.zip(system).ok_or(WasiError::DENIED)?;
    let entries = system.list(&path, cookie == 0)?;
    let mut room = cx.view_at_mut(into, super::length(len))?;
    for Entry { cookie, name, inode, kind } in
        &entries[entries.partition_point(|it| it.cookie <= cookie)..]
    {
        let head = [*cookie, *inode, name.len() as u64 | u64::from(*kind) << 32];
        if room.write_all(&[&head.map(u64::to_le_bytes).concat(), &name[..]].concat()).is_err() {
            break;
        }
    }
    let written = len - room.len() as u64;
    Ok(cx.set(pointer(out), written)?)
}
