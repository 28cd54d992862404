//! How a WASI call answers.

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
    #[cfg(feature = "grants")]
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

pub(super) fn errno(answer: WasiResult) -> Result<u64> {
    match answer {
        Ok(()) => Ok(0),
        Err(WasiError::Errno(errno)) => Ok(errno.into()),
        Err(WasiError::Stop(error)) => Err(error),
    }
}
