//! Tells a limit of the sandbox's from bad data, which is all that most wrappers can report.

use std::io::Write;

use crate::drop_in::instances::{Failure, Library};
use crate::{Error, ErrorKind, FaultKind};

/// What a call has run into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limit {
    Memory,
    Deadline,
    Instances,
}

impl Limit {
    pub fn of(error: &Error) -> Option<Self> {
        match (error.fault().map(|fault| fault.kind()), error.kind()) {
            (Some(FaultKind::MemoryLimit), _) | (_, ErrorKind::Limit) => Some(Self::Memory),
            (Some(FaultKind::Timeout), _) => Some(Self::Deadline),
            _ => error.is_shortage().then_some(Self::Instances),
        }
    }

    /// Says on standard error which limit it was, the first time that a library runs into it.
    pub fn explain_once(self, library: &Library, failure: &Failure<'_>) {
        if !library.is_first_warning(self as u8) {
            return;
        }
        let (key, otherwise) = match self {
            Self::Memory => ("memory-mib", " A sandbox cannot have 4 GiB or more."),
            Self::Deadline => ("deadline-ms", ""),
            Self::Instances => ("instances", ""),
        };
        let _ = writeln!(
            std::io::stderr(),
            "wasmify: {failure}\nThis is a limit of the sandbox, and the data may be fine. If `{key}` \
             is set under `[patches.{}]` in wasmify.toml, or by the program, raise it.{otherwise}",
            library.name
        );
    }
}
