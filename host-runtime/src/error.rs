//! The one error type.

use std::{fmt, io};

use crate::fault::{Fault, printable};

type Source = Box<dyn std::error::Error + Send + Sync>;

/// The result of anything that involves a sandbox.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. [`kind`](Self::kind) says who caused it.
pub struct Error(Box<Repr>);

/// The classes of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The library refused, for example because its input is corrupt. The sandbox is fine.
    Library,
    /// Data is larger than the maximum that the caller gave, or than the memory limit has room
    /// for. The sandbox is fine.
    Limit,
    /// The guest crashed or was stopped, and this instance never runs again. See
    /// [`Error::fault`].
    Fault,
    /// A value cannot cross the boundary: a pointer is null, out of bounds, misaligned or from
    /// another instance, an integer is too large, or an enum or a string is malformed.
    Invalid,
    /// The host's own code failed: I/O, or a callback. See [`Error::host`].
    Host,
    /// The sandbox could not be started.
    Setup,
    /// A pool has no instance to give: all are in use, or pools have used up their
    /// [`Budget`](crate::Budget).
    Full,
}

enum Repr {
    Message {
        kind: ErrorKind,
        message: String,
        code: Option<i64>,
    },
    Unwind(String),
    /// The system has no room for an instance.
    NoRoom(String),
    Fault(Fault),
    Host(Source),
}

impl Error {
    /// Wraps an error of the host's own, for a callback to return.
    ///
    /// Any error from a callback ends the guest's call and becomes its result. That leaves the
    /// library in the middle of its work, so the instance needs a reset, unless the error is an
    /// [`unwind`](Self::unwind).
    pub fn host(source: impl Into<Source>) -> Self {
        Self(Box::new(Repr::Host(source.into())))
    }

    /// For a callback that C expects to leave with `longjmp`, such as an error handler.
    ///
    /// The guest's call ends with an error of the kind [`ErrorKind::Library`] and this message,
    /// and the instance stays usable.
    pub fn unwind(message: impl AsRef<str>) -> Self {
        Self(Box::new(Repr::Unwind(printable(message.as_ref().as_bytes()))))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        match &*self.0 {
            Repr::Message { kind, .. } => *kind,
            Repr::Unwind(_) => ErrorKind::Library,
            Repr::NoRoom(_) => ErrorKind::Setup,
            Repr::Fault(_) => ErrorKind::Fault,
            Repr::Host(_) => ErrorKind::Host,
        }
    }

    /// The fault, if that is what this is.
    pub fn fault(&self) -> Option<&Fault> {
        match &*self.0 {
            Repr::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    /// The library's own status code, if it gave one.
    pub fn code(&self) -> Option<i64> {
        match &*self.0 {
            Repr::Message { code, .. } => *code,
            _ => None,
        }
    }

    /// The error that [`host`](Self::host) or a conversion from [`io::Error`] wrapped.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        match &*self.0 {
            Repr::Host(source) => source.downcast_ref(),
            _ => None,
        }
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, code: Option<i64>, message: impl fmt::Display) -> Self {
        Self(Box::new(Repr::Message { kind, message: message.to_string(), code }))
    }

    #[cold]
    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, None, message)
    }

    #[cold]
    pub(crate) fn limit(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, None, message)
    }

    #[cold]
    pub(crate) fn setup(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Setup, None, format_args!("cannot start the sandbox: {cause:#}"))
    }

    #[cold]
    pub(crate) fn no_address_space(cause: impl fmt::Display) -> Self {
        Self(Box::new(Repr::NoRoom(format!(
            "cannot start the sandbox: {cause:#}; each instance reserves several GiB of address \
             space, so drop some, or raise `ulimit -v` and `vm.max_map_count`"
        ))))
    }

    /// Whether an instance could be had if there were fewer others.
    pub(crate) fn is_shortage(&self) -> bool {
        matches!(*self.0, Repr::NoRoom(_) | Repr::Message { kind: ErrorKind::Full, .. })
    }

    /// If this is an [`unwind`](Self::unwind), the error that the caller of the guest gets for it.
    pub(crate) fn unwound(&self) -> Option<Self> {
        match &*self.0 {
            Repr::Unwind(message) => Some(Self::new(ErrorKind::Library, None, message)),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Repr::Message { message, .. } | Repr::Unwind(message) | Repr::NoRoom(message) => {
                f.write_str(message)
            }
            Repr::Fault(fault) => fault.fmt(f),
            Repr::Host(source) => source.fmt(f),
        }
    }
}

/// This is what `unwrap` and `main` print, so it is made for reading and has the backtrace.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &*self.0 {
            Repr::Host(source) => source.source(),
            _ => None,
        }
    }
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self(Box::new(Repr::Fault(fault)))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::host(error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (error.downcast_ref::<io::Error>(), error.kind()) {
            (Some(source), _) => source.kind(),
            (None, ErrorKind::Library) => io::ErrorKind::InvalidData,
            (None, _) => io::ErrorKind::Other,
        };
        io::Error::new(kind, error)
    }
}
