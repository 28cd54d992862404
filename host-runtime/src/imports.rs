//! Everything that a guest can import: WASI, the runtime's own functions, a WIT world's, and the
//! exchange's. Back ends link a module against this list and nothing else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::instance::{Extension, Import, ImportFn};
use crate::module::{IMPORT_MODULE, WorldImport};
use crate::poison::lock;
use crate::{Context, Fault, FaultKind, Result, exchange, panics, wasi};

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
        ("wasmify:guest/panics", name) => panics::find(name),
        ("wasmify:guest/objects", "ask") => Some(Import {
            description: "call the closures and other objects that it is given",
            run: |cx, args| RustImports::of(cx).map_or(Ok(u64::MAX), |it| (it.ask)(cx, args)),
        }),
        ("wasmify:guest/memory", "discard") => Some(Import {
            description: "give back memory that it has freed",
            run: |cx, args| RustImports::of(cx).map_or(Ok(0), |it| (it.discard)(cx, args)),
        }),
        ("wasmify:guest/environment", "variable") => Some(Import {
            description: "read the environment variables that it is granted",
            run: wasi::variable,
        }),
        ("wasmify:guest/files", name) => wasi::find_file_import(name),
        ("wasmify:guest/interruptions", "next") => {
            Some(Import { description: "ask whether to stop its work", run: next_interruption })
        }
        (IMPORT_MODULE, _) => Some(Import { description: "call the host", run: not_given }),
        _ => exchange::find_import(module, name),
    }
}

/// The interface `host` of `guest.wit`.
fn find_own(name: &str) -> Option<Import> {
    const ZONE: &str = "read the host's time zone";
    let (description, run): (_, ImportFn) = match name {
        "panicked" => ("report a panic, which is a fault", panics::fatal),
        "abort" => ("abort, which is a fault", |_, _| Err(Fault::aborted().into())),
        "zone-at" => (ZONE, wasi::zone::describe),
        "from-local" => (ZONE, wasi::zone::from_local),
        _ => return None,
    };
    Some(Import { description, run })
}

/// The code of the imports that only sandboxed Rust has. Any other instance finds no object there, and
/// keeps its pages.
#[derive(Clone, Copy)]
pub(crate) struct RustImports {
    pub ask: ImportFn,
    pub discard: ImportFn,
}

impl Extension for RustImports {}

impl RustImports {
    fn of(cx: &Context) -> Option<Self> {
        cx.state().extensions.get().copied()
    }
}

/// The calls that other threads want made in an instance while it is busy: each an export, and the
/// guest's address of the handle for it.
#[derive(Clone, Default)]
pub(crate) struct Interruptions(Arc<Queue>);

#[derive(Default)]
struct Queue {
    has_any: AtomicBool,
    calls: Mutex<Vec<(u32, u64)>>,
}

impl Extension for Interruptions {}

impl Interruptions {
    pub fn add(&self, export: u32, address: u64) {
        let mut calls = lock(&self.0.calls);
        if !calls.contains(&(export, address)) {
            calls.push((export, address));
        }
        self.0.has_any.store(true, Ordering::Release);
    }

    #[inline]
    pub fn take(&self) -> Option<(u32, u64)> {
        let mut calls = self.0.has_any.load(Ordering::Acquire).then(|| lock(&self.0.calls))?;
        self.0.has_any.store(calls.len() > 1, Ordering::Release);
        calls.pop()
    }
}

fn next_interruption(cx: &mut Context, _: &[u64]) -> Result<u64> {
    let next = cx.state().extensions.get::<Interruptions>().and_then(Interruptions::take);
    Ok(next.map_or(0, |(_, address)| address))
}

/// Answers a world's import that the generated crate does not provide. That is every one of them
/// while constructors run at build time.
fn not_given(_: &mut Context, _: &[u64]) -> Result<u64> {
    Err(Fault::new(FaultKind::BadCall, "the guest called an import that it has not been given")
        .into())
}
