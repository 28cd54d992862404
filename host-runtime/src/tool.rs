//! What `wasmify build` needs from the runtime.

use std::time::Duration;

use wasmify_mpk::__private::Stripes;

pub use crate::backend::WASMTIME_VERSION;
use crate::instance::State;
pub use crate::memory::{ORIGIN, USUAL_STACK};
use crate::module::{BUILTINS, MEMORY, own_export};
pub use crate::module::{IMPORT_MODULE, STACK_POINTER, TABLE, hidden_global};
use crate::wasi::Wasi;
use crate::{Context, Limits, Result, backend, entry, imports};

/// An instance's state after its constructors have run.
pub struct Snapshot {
    /// All of linear memory.
    pub memory: Vec<u8>,
    /// The exported mutable globals, as bits.
    pub globals: Vec<(String, u64)>,
}

/// Whether the runtime itself uses the export of this name.
pub fn is_runtime_export(name: &str) -> bool {
    BUILTINS.contains(&name) || [MEMORY, TABLE, STACK_POINTER].contains(&name)
}

/// What an import lets the guest do, in plain words, or `None` if the runtime does not have it.
pub fn describe_import(module: &str, name: &str) -> Option<&'static str> {
    imports::find(module, name).map(|import| import.description)
}

/// Runs the module's constructors. `None` means that their result depends on the time of day,
/// entropy or grants, so every instance must run them for itself.
pub fn snapshot(wasm: &[u8]) -> Result<Option<Snapshot>> {
    let limits = Limits::new().memory(1 << 30).deadline(Duration::from_secs(60));
    let mut state = State::new(limits);
    state.started = None;
    let (mut machine, globals) = backend::start_once(wasm, &[], state)?;
    entry::initialize(Context::new_mut(&mut *machine))?;
    if Wasi::of(machine.state_mut()).observed_host {
        return Ok(None);
    }
    let globals = globals.into_iter().filter_map(|name| {
        let bits = machine.global(&name)?;
        Some((name, bits))
    });
    Ok(Some(Snapshot { globals: globals.collect(), memory: machine.memory().0.to_vec() }))
}

/// Calls exports that each give an address, and reads the stated number of bytes there.
pub fn probe(wasm: &[u8], exports: &[(String, usize)]) -> Result<Vec<(u64, Vec<u8>)>> {
    let limits = Limits::new().memory(1 << 30).deadline(Duration::from_secs(60));
    // A program keeps the names of its exports for ever, and the tool soon ends.
    let names: Vec<_> = exports.iter().map(|it| &*it.0.clone().leak()).collect();
    let (mut machine, _) = backend::start_once(wasm, &names, State::new(limits))?;
    let cx = Context::new_mut(&mut *machine);
    entry::initialize(cx)?;
    let found = (0..).zip(exports).map(|(export, (_, len))| {
        let address = cx.machine_mut().call(own_export(export), &[])?;
        Ok((address, cx.view_at(address, *len)?.to_vec()))
    });
    found.collect()
}

/// Compiles the module for every profile, and gives the name and the contents of each file.
pub fn precompile(wasm: &[u8]) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let is_x86_64_linux = cfg!(all(target_arch = "x86_64", target_os = "linux"));
    let here = |level| is_x86_64_linux.then_some(("x86_64-unknown-linux-gnu", Some(level)));
    let arm = Some(("aarch64-unknown-linux-gnu", None));
    let forms = [
        ("plain.cwasm", false, here("x86-64-v3")),
        ("deadline.cwasm", true, here("x86-64-v3")),
        ("baseline.cwasm", true, here("baseline")),
        ("aarch64-linux/plain.cwasm", false, arm),
        ("aarch64-linux/deadline.cwasm", true, arm),
    ];
    std::thread::scope(|scope| {
        let threads = forms.map(|(name, deadlines, target)| {
            scope.spawn(move || Ok((name, backend::precompile(wasm, deadlines, target)?)))
        });
        let files = threads.map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
        files.into_iter().chain([Ok(("wasmtime-version", WASMTIME_VERSION.into()))]).collect()
    })
}

/// For each back end, how many colours its pools can stripe their slots with here, or why none.
pub fn stripes() -> [(&'static str, Result<usize, String>); 2] {
    let native = Stripes::get().map(Stripes::count).map_err(|why| why.to_string());
    let cranelift = native.clone().and_then(|_| backend::stripes().map(Stripes::count));
    [("cranelift", cranelift), ("native", native)]
}
