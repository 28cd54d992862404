//! The interface `files` of `guest.wit`, which has what WASI lacks for files that are opened by path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::descriptors::Lock;
use super::errno::{WasiError, WasiResult, errno};
use super::{Wasi, files, length, pointer};
use crate::Context;
use crate::instance::Import;

/// How many links may lead to each other.
const MAX_LINKS: usize = 40;

/// A file that the caller of a patched crate has named, and those that belong to it.
#[derive(Clone, PartialEq)]
pub(crate) struct FileGrant {
    /// The path as the caller has given it, and the real one.
    pub name: Vec<u8>,
    pub path: PathBuf,
    pub writes: bool,
    pub creates: bool,
    /// The endings that turn the path into those of the others, and those that even a reader writes.
    pub beside: &'static [&'static str],
    pub always_written: &'static [&'static str],
}

/// The absolute path without links of a file that need not exist.
pub(crate) fn real_path(name: &[u8]) -> Option<PathBuf> {
    let mut path = std::path::absolute(Path::new(OsStr::from_bytes(name))).ok()?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path = path.parent()?.join(target);
    }
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

pub(crate) fn find(name: &str) -> Option<Import> {
    Some(match name {
        "real-path" => Import {
            description: "find the real path of a file: only one that the host grants",
            run: |cx, args| errno(resolve(cx, args)),
        },
        "lock" => Import {
            description: "lock a part of a file: only one that the host grants",
            run: |cx, args| errno(lock(cx, args)),
        },
        _ => return None,
    })
}

fn resolve(cx: &mut Context, args: &[u64]) -> WasiResult {
    let &[name, into, room] = args else { return Err(WasiError::INVALID) };
    let Wasi { granted, file_system, .. } = Wasi::of(cx.state_mut());
    let (granted, system) = (granted.clone(), file_system.clone());
    let name = cx.view_c_str(pointer(name))?.to_bytes();
    let name = Some(name).filter(|it| it.len() <= super::paths::MAX_PATH as usize);
    let name = name.ok_or(WasiError::NAME_TOO_LONG)?;
    let own = granted.find(name).map(|at| Path::new("/").join(&granted.files[at].0));
    let path = own.or_else(|| system?.real_path(name)).ok_or(WasiError::NOT_FOUND)?;
    let bytes = [path.as_os_str().as_bytes(), b"\0"].concat();
    if bytes.len() > length(room) {
        return Err(WasiError::NAME_TOO_LONG);
    }
    cx.view_at_mut(into, bytes.len())?.copy_from_slice(&bytes);
    Ok(())
}

fn lock(cx: &mut Context, args: &[u64]) -> WasiResult {
    let &[fd, kind, start, len, obstacle] = args else { return Err(WasiError::INVALID) };
    let kind = [Lock::Shared, Lock::Exclusive, Lock::None].get(length(kind)).copied();
    let (kind, descriptor) = (kind.ok_or(WasiError::INVALID)?, files::open(cx, fd)?);
    let may_lock = kind != Lock::Exclusive || descriptor.access.write || obstacle != 0;
    let io = descriptor.io.as_ref().filter(|_| may_lock).ok_or(WasiError::BAD_DESCRIPTOR)?;
    let found = io.lock(kind, start.cast_signed(), len.cast_signed(), obstacle != 0)?;
    if obstacle != 0 {
        cx.set(pointer(obstacle), found as u32)?;
    }
    Ok(())
}
