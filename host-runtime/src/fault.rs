//! Faults: the ways in which a guest's call ends without returning.

use std::fmt;
use std::sync::Arc;

/// Why a call has not returned. Its instance has stopped for good, unless a panic has unwound in
/// sandboxed Rust. The alternate form, `{:#}`, adds the backtrace.
#[derive(Clone, Debug)]
pub struct Fault(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: FaultKind,
    message: String,
    backtrace: Vec<String>,
}

/// The classes of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside the sandbox's memory.
    OutOfBounds,
    /// The call stack is full.
    StackOverflow,
    /// A call through a function pointer that is null, of the wrong type, or a callback whose
    /// scope has ended. Also a call of an import at a time when that is not allowed.
    BadCall,
    /// A division by zero, or an overflowing division or conversion.
    Arithmetic,
    /// `abort`, a failed `assert`, or code that the compiler took to be unreachable.
    Abort,
    /// A C++ exception or a `longjmp` that nothing caught.
    Exception,
    /// Rust code in the guest panicked.
    Panic,
    /// The guest called `exit` with this status.
    Exit(i32),
    /// The call outlasted [`Limits::deadline`](crate::Limits::deadline).
    Timeout,
    /// The guest needed more than [`Limits::memory`](crate::Limits::memory).
    MemoryLimit,
    /// The guest answered with something that no working library could, such as a count above
    /// the capacity of a buffer.
    Corrupt,
    /// A callback failed or panicked, which left the library in the middle of a call.
    Callback,
    /// The future that awaited the call was dropped.
    Cancelled,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), backtrace: Vec::new() }))
    }

    #[cold]
    pub(crate) fn aborted() -> Self {
        Self::new(FaultKind::Abort, "the guest aborted")
    }

    #[cold]
    pub(crate) fn cancelled() -> Self {
        Self::new(FaultKind::Cancelled, "the call was cancelled")
    }

    /// Adds a backtrace, unless a nested call has recorded a deeper one.
    pub(crate) fn at<'a>(mut self, functions: impl Iterator<Item = &'a str>) -> Self {
        if self.0.backtrace.is_empty() {
            let name = |name| format!("{:#}", rustc_demangle::demangle(name));
            Arc::make_mut(&mut self.0).backtrace =
                functions.map(|function| printable(name(function).as_bytes())).collect();
        }
        self
    }

    /// The same fault and backtrace, with a more exact kind and message.
    pub(crate) fn explained(mut self, kind: FaultKind, message: impl fmt::Display) -> Self {
        let details = Arc::make_mut(&mut self.0);
        (details.kind, details.message) = (kind, message.to_string());
        self
    }

    /// The class of this fault.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// What happened, in a line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The names of the guest's functions that were running, innermost first.
    pub fn backtrace(&self) -> impl Iterator<Item = &str> {
        self.0.backtrace.iter().map(String::as_str)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sandbox fault: {}", self.message())?;
        if f.alternate() {
            self.backtrace().try_for_each(|function| write!(f, "\n    in {function}"))
        } else {
            self.backtrace().take(1).try_for_each(|function| write!(f, " (in {function})"))
        }
    }
}

impl std::error::Error for Fault {}

/// Makes text from the guest fit for a log: short, on one line, and free of terminal escapes.
pub(crate) fn printable(text: &[u8]) -> String {
    const MAX: usize = 512;
    let kept = String::from_utf8_lossy(&text[..text.len().min(MAX)]);
    let mut line = kept.trim().replace(char::is_control, " ");
    if text.len() > MAX {
        line.push('…');
    }
    line
}
