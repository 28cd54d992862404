//! Everything that a guest can import: WASI, the runtime's own functions, a WIT world's, and the
//! exchange's. Back ends link a module against this list and nothing else.

use crate::fault::printable;
use crate::instance::{Import, ImportFn};
use crate::module::{IMPORT_MODULE, WorldImport};
use crate::{Context, Fault, FaultKind, Result, exchange, wasi};

/// The host's code for an import. `own` has the imports of the module's WIT world.
pub(crate) fn resolve(own: &[WorldImport], from: &str, name: &str) -> Result<ImportFn, String> {
    let found = find(from, name).ok_or_else(|| {
        format!("the module imports `{name}` from `{from}`, which no sandbox is given")
    })?;
    let own = own.iter().find(|import| from == IMPORT_MODULE && import.name == name);
    Ok(own.map_or(found.run, |import| import.run))
}

pub(crate) fn wrong_type(name: &str) -> String {
    format!("the module imports `{name}` with a type that it cannot have")
}

pub(crate) fn find(module: &str, name: &str) -> Option<Import> {
    match (module, name) {
        ("wasi_snapshot_preview1", name) => wasi::find(name),
        ("wasmify:guest/host", name) => find_own(name),
        (IMPORT_MODULE, _) => Some(Import { description: "call the host", run: not_given }),
        _ => exchange::find_import(module, name),
    }
}

/// The interface `host` of `guest.wit`.
fn find_own(name: &str) -> Option<Import> {
    const ZONE: &str = "read the host's time zone";
    let (description, run): (_, ImportFn) = match name {
        "panicked" => ("report a panic, which is a fault", panicked),
        "abort" => ("abort, which is a fault", |_, _| Err(Fault::aborted().into())),
        "zone-at" => (ZONE, wasi::zone::describe),
        "from-local" => (ZONE, wasi::zone::from_local),
        _ => return None,
    };
    Some(Import { description, run })
}

fn panicked(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let text = match *args {
        [text, len] => cx.view_at(text, wasi::length(len)).ok(),
        _ => None,
    };
    let message = format!("the guest panicked: {}", printable(text.unwrap_or_default()));
    Err(Fault::new(FaultKind::Panic, message).into())
}

/// Answers a world's import that the generated crate does not provide. That is every one of them
/// while constructors run at build time.
fn not_given(_: &mut Context, _: &[u64]) -> Result<u64> {
    Err(Fault::new(FaultKind::BadCall, "the guest called an import that it has not been given")
        .into())
}
