//! A file that a guest has opened by its path, and its locks.
//!
//! POSIX's locks belong to a process, so two sandboxes in one would not exclude each other. Those of
//! an open file description do, and they hold against POSIX's too. A guest expects its locks on a
//! file to be one set, as a process's are, so all its descriptors for a file share one description.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};

use cap_std::fs::Metadata;

use super::describe;
use crate::cancel::WaitLimit;
use crate::wasi::descriptors::{Access, GrantedIo, Lock, Status};
use crate::wasi::errno::WasiError;

/// One guest must not use up the host's descriptors.
const MAX_OPEN: usize = 128;

#[derive(Default)]
pub(super) struct OpenFiles(Vec<(u64, Weak<OpenFile>)>);

struct OpenFile {
    file: File,
    writes: bool,
    /// The process that has opened it.
    process: u32,
}

impl OpenFiles {
    pub fn check_room(&mut self) -> Result<(), WasiError> {
        self.0.retain(|it| it.1.strong_count() > 0);
        if self.0.len() < MAX_OPEN { Ok(()) } else { Err(WasiError::TOO_MANY_FILES) }
    }

    /// The description that the guest has for this file already, or else `file`, and its inode.
    pub fn share(&mut self, file: File, writes: bool) -> io::Result<(Arc<dyn GrantedIo>, u64)> {
        let (_, inode) = describe(&Metadata::from_file(&file)?);
        let mut same = self.0.iter().filter(|it| it.0 == inode).filter_map(|it| it.1.upgrade());
        let shared = same.find(|it| it.writes == writes).unwrap_or_else(|| {
            let new = Arc::new(OpenFile { file, writes, process: std::process::id() });
            self.0.push((inode, Arc::downgrade(&new)));
            new
        });
        Ok((shared, inode))
    }
}

impl OpenFile {
    fn control(&self, command: i32, kind: Lock, start: i64, len: i64) -> io::Result<Lock> {
        const KINDS: [(Lock, i32); 3] = [
            (Lock::Shared, libc::F_RDLCK as _),
            (Lock::Exclusive, libc::F_WRLCK as _),
            (Lock::None, libc::F_UNLCK as _),
        ];
        // SAFETY: zeros are a valid `flock`, and these commands touch only that.
        let (status, lock) = unsafe {
            let mut lock: libc::flock = std::mem::zeroed();
            (lock.l_type, lock.l_start, lock.l_len) = (KINDS[kind as usize].1 as _, start, len);
            (libc::fcntl(self.file.as_raw_fd(), command, &raw mut lock), lock)
        };
        let found = KINDS.iter().find(|it| status == 0 && it.1 == lock.l_type.into());
        found.map(|it| it.0).ok_or_else(io::Error::last_os_error)
    }
}

impl GrantedIo for OpenFile {
    fn access(&self) -> Access {
        Access { read: true, write: self.writes, seek: true, append: false }
    }

    fn status(&self) -> Result<Status, WasiError> {
        Ok(describe(&Metadata::from_file(&self.file)?).0)
    }

    fn read(&self, into: &mut [u8], at: u64, _: WaitLimit<'_>) -> Result<usize, WasiError> {
        Ok(self.file.read_at(into, at)?)
    }

    fn write(&self, bytes: &[u8], at: u64, _: WaitLimit<'_>) -> Result<usize, WasiError> {
        check_size(at.saturating_add(bytes.len() as u64))?;
        Ok(self.file.write_at(bytes, at)?)
    }

    fn set_size(&self, size: u64) -> Result<(), WasiError> {
        check_size(size)?;
        Ok(self.file.set_len(size)?)
    }

    fn sync(&self) -> Result<(), WasiError> {
        Ok(self.file.sync_all()?)
    }

    fn lock(&self, kind: Lock, start: i64, len: i64, only_asks: bool) -> Result<Lock, WasiError> {
        let command = if only_asks { libc::F_OFD_GETLK } else { libc::F_OFD_SETLK };
        Ok(self.control(command, kind, start, len)?)
    }
}

impl Drop for OpenFile {
    /// A child process may have the description too, which would keep the locks.
    fn drop(&mut self) {
        if self.process == std::process::id() {
            _ = self.control(libc::F_OFD_SETLK, Lock::None, 0, 0);
        }
    }
}

/// A write beyond the process's limit would kill it with a signal.
fn check_size(size: u64) -> Result<(), WasiError> {
    static LIMIT: std::sync::OnceLock<Option<u64>> = std::sync::OnceLock::new();
    let limit =
        LIMIT.get_or_init(|| rustix::process::getrlimit(rustix::process::Resource::Fsize).current);
    if limit.is_some_and(|it| size > it) { Err(WasiError::TOO_LARGE) } else { Ok(()) }
}
