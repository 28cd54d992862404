//! Why a module has no native code.

use std::{fmt, io};

/// What went wrong.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bytes are not a valid module.
    #[error("the module is not valid: {0}")]
    Invalid(String),
    /// The module is valid, but uses this, which the translator does not have.
    #[error("the native back end does not support {0}")]
    Unsupported(String),
    /// LLVM failed, with this output.
    #[error("LLVM failed:\n{0}")]
    Compiler(String),
    /// A scratch file or the compiler's process failed.
    #[error("cannot run LLVM: {0}")]
    Io(io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn unsupported<T>(what: impl fmt::Display) -> Result<T> {
    Err(Error::Unsupported(what.to_string()))
}

impl From<wasmparser::BinaryReaderError> for Error {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
