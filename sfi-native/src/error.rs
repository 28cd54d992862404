//! Why a module has no native code.

use std::{fmt, io};

/// What went wrong.
#[derive(Debug)]
pub enum Error {
    /// The bytes are not a valid module.
    Invalid(String),
    /// The module is valid, but uses this, which the translator does not have.
    Unsupported(String),
    /// LLVM failed, with this output.
    Compiler(String),
    /// A scratch file or the compiler's process failed.
    Io(io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn unsupported<T>(what: impl fmt::Display) -> Result<T> {
    Err(Error::Unsupported(what.to_string()))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(problem) => write!(f, "the module is not valid: {problem}"),
            Self::Unsupported(what) => write!(f, "the native back end does not support {what}"),
            Self::Compiler(output) => write!(f, "LLVM failed:\n{output}"),
            Self::Io(error) => write!(f, "cannot run LLVM: {error}"),
        }
    }
}

impl std::error::Error for Error {}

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
