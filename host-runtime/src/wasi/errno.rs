//! How a WASI call answers.

use std::io;

use crate::{Error, Result};

/// How a call fails: with an `errno` for the guest, or with a fault that ends it.
pub(super) enum WasiError {
    Errno(u16),
    Stop(Error),
}

pub(super) type WasiResult = Result<(), WasiError>;

impl WasiError {
    pub const DENIED: Self = Self::Errno(2);
    pub const BAD_DESCRIPTOR: Self = Self::Errno(8);
    pub const EXISTS: Self = Self::Errno(20);
    pub const BAD_ADDRESS: Self = Self::Errno(21);
    pub const TOO_LARGE: Self = Self::Errno(22);
    pub const INVALID: Self = Self::Errno(28);
    pub const IO: Self = Self::Errno(29);
    pub const TOO_MANY_FILES: Self = Self::Errno(33);
    pub const NAME_TOO_LONG: Self = Self::Errno(37);
    pub const NOT_FOUND: Self = Self::Errno(44);
    pub const NOT_IMPLEMENTED: Self = Self::Errno(52);
    pub const NOT_A_FOLDER: Self = Self::Errno(54);
    pub const NOT_A_SOCKET: Self = Self::Errno(57);
    pub const NOT_PERMITTED: Self = Self::Errno(63);
    pub const NOT_SEEKABLE: Self = Self::Errno(70);
}

impl From<Error> for WasiError {
    fn from(error: Error) -> Self {
        if error.fault().is_some() { Self::Stop(error) } else { Self::BAD_ADDRESS }
    }
}

impl From<io::Error> for WasiError {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::EAGAIN) => Self::Errno(6),
            Some(libc::EBADF) => Self::BAD_DESCRIPTOR,
            Some(libc::EEXIST) => Self::EXISTS,
            Some(libc::EFBIG) => Self::TOO_LARGE,
            Some(libc::EINTR) => Self::Errno(27),
            Some(libc::EINVAL) => Self::INVALID,
            Some(libc::EISDIR) => Self::Errno(31),
            Some(libc::ELOOP) => Self::Errno(32),
            Some(libc::EMFILE | libc::ENFILE) => Self::TOO_MANY_FILES,
            Some(libc::ENAMETOOLONG) => Self::NAME_TOO_LONG,
            Some(libc::ENOENT) => Self::NOT_FOUND,
            Some(libc::ENOSPC | libc::EDQUOT) => Self::Errno(51),
            Some(libc::ENOTDIR) => Self::NOT_A_FOLDER,
            Some(libc::EROFS) => Self::Errno(69),
            _ if error.kind() == io::ErrorKind::BrokenPipe => Self::Errno(64),
            _ if error.kind() == io::ErrorKind::PermissionDenied => Self::DENIED,
            _ => Self::IO,
        }
    }
}

pub(super) fn errno(answer: WasiResult) -> Result<u64> {
    match answer {
        Ok(()) => Ok(0),
        Err(WasiError::Errno(errno)) => Ok(errno.into()),
        Err(WasiError::Stop(error)) => Err(error),
    }
}
