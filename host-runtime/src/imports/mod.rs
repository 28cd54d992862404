//! Everything that a guest can import.

mod clock;
mod descriptors;
mod environment;
mod errno;
mod files;
#[cfg(feature = "grants")]
mod grants;
mod names;
mod state;
mod transfer;
mod wasi;
mod zone;

pub(crate) use descriptors::Granted;
#[cfg(feature = "grants")]
pub use grants::Grants;
pub(crate) use state::Wasi;

use crate::error::printable;
use crate::{Context, Fault, FaultKind, Ptr, Result, canonical, exchange};

pub(crate) struct Import {
    /// What it lets the guest do, in plain words.
    pub description: &'static str,
    /// The arguments are whatever the guest declared, in number too.
    pub run: Run,
}

pub(crate) type Run = fn(&mut Context, &[u64]) -> Result<u64>;

/// What runs an import of a module that brings `own` along.
pub(crate) fn resolve(own: &[canonical::Import], from: &str, name: &str) -> Result<Run, String> {
    let found = find(from, name).ok_or_else(|| {
        format!("the module imports `{name}` from `{from}`, which no sandbox is given")
    })?;
    Ok(canonical::Import::among(own, from, name).unwrap_or(found.run))
}

pub(crate) fn wrong_type(name: &str) -> String {
    format!("the module imports `{name}` with a type that it cannot have")
}

pub(crate) fn find(module: &str, name: &str) -> Option<Import> {
    match (module, name) {
        ("wasi_snapshot_preview1", name) => wasi::find(name),
        ("wasmify:guest/host", name) => find_own(name),
        (canonical::IMPORT_MODULE, _) => {
            Some(Import { description: "call the host", run: canonical::absent })
        }
        _ => exchange::find_import(module, name),
    }
}

/// The interface `host` of `guest.wit`.
fn find_own(name: &str) -> Option<Import> {
    const ZONE: &str = "read the host's time zone";
    let (description, run): (_, Run) = match name {
        "panicked" => ("report a panic, which is a fault", panicked),
        "abort" => ("abort, which is a fault", |_, _| Err(Fault::aborted().into())),
        "zone-at" => (ZONE, zone::describe),
        "from-local" => (ZONE, zone::from_local),
        _ => return None,
    };
    Some(Import { description, run })
}

fn panicked(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let text = match *args {
        [text, len] => cx.view(pointer::<u8>(text).span(length(len))).ok(),
        _ => None,
    };
    let message = format!("the guest panicked: {}", printable(text.unwrap_or_default()));
    Err(Fault::new(FaultKind::Panic, message).into())
}

/// An argument that is an address in the caller's memory.
fn pointer<T>(arg: u64) -> Ptr<T> {
    Ptr::from_bits(arg)
}

/// A length of the guest's. One that this host's word cannot hold is out of bounds all the same.
fn length(arg: u64) -> usize {
    arg.try_into().unwrap_or(usize::MAX)
}
