//! A granted regular file. The host's own position in it is never used.

use std::io::{IoSlice, IoSliceMut};
use std::time::SystemTime;

use wasi_common::WasiFile;
use wasi_common::file::FdFlags;
use wasi_common::sync::file::File;

use super::{fitting, forward};
use crate::cancel::WaitLimit;
use crate::wasi::descriptors::{Access, GrantedIo, Status};
use crate::wasi::errno::WasiError;

pub(super) struct Regular {
    file: File,
    /// How long the guest may make it. `None` if it is read-only.
    max: Option<u64>,
    /// The host opened it to append, so every write goes to the end, whatever its position.
    append: bool,
}

impl Regular {
    pub fn new(file: std::fs::File, max: Option<u64>) -> Self {
        let file = File::from_cap_std(cap_std::fs::File::from_std(file));
        let append = forward(file.get_fdflags()).is_ok_and(|flags| flags.contains(FdFlags::APPEND));
        Self { file, max, append }
    }

    fn max(&self) -> Result<u64, WasiError> {
        self.max.ok_or(WasiError::BAD_DESCRIPTOR)
    }
}

impl GrantedIo for Regular {
    fn access(&self) -> Access {
        Access { read: true, write: self.max.is_some(), seek: true, append: self.append }
    }

    fn status(&self) -> Result<Status, WasiError> {
        let status = forward(self.file.get_filestat())?;
        let age = status.mtim.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let modified = age.unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX);
        Ok(Status { size: status.size, modified, is_folder: false })
    }

    fn read(&self, into: &mut [u8], at: u64, _: WaitLimit<'_>) -> Result<usize, WasiError> {
        Ok(forward(self.file.read_vectored_at(&mut [IoSliceMut::new(into)], at))? as usize)
    }

    fn write(&self, bytes: &[u8], at: u64, _: WaitLimit<'_>) -> Result<usize, WasiError> {
        let bytes = fitting(bytes, self.max()?.saturating_sub(at))?;
        Ok(forward(self.file.write_vectored_at(&[IoSlice::new(bytes)], at))? as usize)
    }

    fn set_size(&self, size: u64) -> Result<(), WasiError> {
        if size > self.max()? {
            return Err(WasiError::TOO_LARGE);
        }
        forward(self.file.set_filestat_size(size))
    }

    fn sync(&self) -> Result<(), WasiError> {
        forward(self.file.sync())
    }
}
