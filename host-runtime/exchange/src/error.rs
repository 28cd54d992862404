//! The one error type.

use core::fmt;

/// Why an object, or a part of one, is not to be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ObjectError {
    /// The object has no room for another part, or the queue none for another value.
    Full,
    /// The part is absent, or does not lie within the object. An earlier owner can cause this.
    BadPart,
    /// The sandbox has no such object: the handle is forged, stale or open already, or the root is
    /// of another size.
    BadHandle,
    /// The sandbox is in no exchange, or its quota or the exchange has no room for the object.
    Refused,
}

impl fmt::Display for ObjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the object or its queue is full; make it with more room",
            Self::BadPart => "a part is absent, or lies outside its object",
            Self::BadHandle => "the sandbox has no object of this type under this handle",
            Self::Refused => "the sandbox is in no exchange, or there is no room for the object",
        })
    }
}

impl core::error::Error for ObjectError {}
