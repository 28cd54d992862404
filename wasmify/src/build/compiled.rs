//! The module in the form that a back end runs, as files of the generated crate.

use anyhow::{Context, Result, bail};
use wasmify_runtime::__private::tool;

use crate::cli::Backend;
use crate::console::progress;
use crate::output::Files;
use crate::toolchain::Toolchain;

/// `module.wasm` and whatever the runtime's `__code!()` needs. For the native back end that
/// includes a `build.rs`.
pub fn files(module: Vec<u8>, backend: Backend, _: &Toolchain) -> Result<Files> {
    let mut files = Files::new();
    let form = match backend {
        Backend::Cranelift => {
            progress("Precompiling the module");
            for (name, code) in tool::precompile(&module).context("cannot compile the module")? {
                files.insert(format!("compiled/{name}"), code);
            }
            "cranelift"
        }
        Backend::Native => bail!("this version of wasmify has no native back end"),
    };
    let code = format!("wasmify_runtime::__code!({form})\n");
    files.insert("compiled/code.rs".to_owned(), code.into_bytes());
    files.insert("module.wasm".to_owned(), module);
    Ok(files)
}
