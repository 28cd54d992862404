//! rustc for the guest's target, which is `wasm32-wasip1` with the pointers of wasm64.
//!
//! Rust has no such target, so it is derived from the two that the installed rustc describes. It
//! keeps the name and the `target_arch` of the first: the standard library then builds unchanged,
//! and crates and their build scripts take the paths that they have for WebAssembly.
//!
//! Cargo and build scripts run this program as their `RUSTC`. It puts the derived target in the
//! place of the built-in one, which takes an unstable option that neither has to know of.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value};

use super::{TARGET, flags, process};
use crate::{cache, console};

/// The name under which this program acts as rustc.
const NAME: &str = "wasmify-guest-rustc";
/// The variables that hold the real rustc, and the sysroot with the target and its libraries.
const REAL: &str = "WASMIFY_RUSTC";
const SYSROOT: &str = "WASMIFY_SYSROOT";
const UNSTABLE: &str = "RUSTC_BOOTSTRAP";

fn target_file(sysroot: &Path) -> PathBuf {
    sysroot.join(format!("{TARGET}.json"))
}

pub fn write_target(rustc: &Path, sysroot: &Path, unwinds: bool) -> Result<()> {
    let describe = |target| -> Result<Map<String, Value>> {
        let mut print = Command::new(rustc);
        print.env(UNSTABLE, "1").args(["-Zunstable-options", "--print=target-spec-json"]);
        Ok(serde_json::from_str(&process::run(print.args(["--target", target]))?)?)
    };
    let (mut target, wide) = (describe(TARGET)?, describe("wasm64-unknown-unknown")?);
    for key in ["data-layout", "features", "target-pointer-width"] {
        let value = wide.get(key).with_context(|| format!("rustc's wasm64 has no `{key}`"))?;
        target.insert(key.to_owned(), value.clone());
    }
    target.insert("llvm-target".to_owned(), flags::TRIPLE.into());
    if unwinds {
        target.insert("panic-strategy".to_owned(), "unwind".into());
        target.insert("llvm-args".to_owned(), ["-wasm-use-legacy-eh=false"].into());
        // Most copies are short, and `memcpy` makes those without leaving the guest.
        let features = target.get("features").and_then(Value::as_str).unwrap_or_default();
        let others = features.split(',').filter(|it| !it.contains("bulk-memory"));
        let features: Vec<_> = others.chain(["-bulk-memory", "-bulk-memory-opt"]).collect();
        target.insert("features".to_owned(), features.join(",").into());
        // The standard library then keeps thread-locals behind keys.
        target.insert("has-thread-local".to_owned(), false.into());
    }
    cache::put(&target_file(sysroot), serde_json::to_string_pretty(&target)?).map(drop)
}

/// Links this program into `folder`, and gives the variables that make it cargo's rustc.
pub fn variables(
    rustc: &Path,
    sysroot: &Path,
    folder: &Path,
) -> Result<Vec<(&'static str, PathBuf)>> {
    let link = folder.join(NAME);
    cache::link_to_self(&link)?;
    Ok(vec![("RUSTC", link), (REAL, rustc.to_owned()), (SYSROOT, sysroot.to_owned())])
}

/// Becomes rustc if this program was started under [`NAME`].
pub fn run_as_rustc() -> Option<ExitCode> {
    let mut args = env::args_os();
    if !Path::new(&args.next()?).ends_with(NAME) {
        return None;
    }
    let (mut rustc, sysroot) = (Command::new(env::var_os(REAL)?), env::var_os(SYSROOT)?);
    let mut args: Vec<_> = args.collect();
    if remove_target(&mut args) {
        rustc.arg("-Zunstable-options").arg("--sysroot").arg(&sysroot);
        rustc.arg("--target").arg(target_file(Path::new(&sysroot)));
        if env::var_os(UNSTABLE).is_none() && !is_nightly(Path::new(&sysroot)) {
            // A build script that probes for unstable features must find none, as in a normal
            // build.
            rustc.env(UNSTABLE, "1").arg("-Zallow-features=");
        }
    }
    console::error(&anyhow!(rustc.args(args).exec()).context("cannot run rustc"));
    Some(ExitCode::FAILURE)
}

/// Whether a sysroot is a nightly rustc's. Its name in the store includes the version.
fn is_nightly(sysroot: &Path) -> bool {
    sysroot.file_name().is_some_and(|name| name.to_string_lossy().contains("-nightly"))
}

/// Removes the arguments that choose the guest's target, and returns whether there were any.
fn remove_target(args: &mut Vec<OsString>) -> bool {
    let count = args.len();
    args.retain(|arg| *arg != *format!("--target={TARGET}"));
    if let Some(at) = args.windows(2).position(|pair| pair == ["--target", TARGET]) {
        args.drain(at..at + 2);
    }
    args.len() != count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_guests_target_is_replaced() {
        let rest = |line: &str| {
            let mut args = line.split(' ').map(OsString::from).collect();
            remove_target(&mut args).then(|| args.join(" ".as_ref()))
        };
        assert_eq!(rest("a.rs --target wasm32-wasip1 -O").unwrap(), "a.rs -O");
        assert_eq!(rest("--target=wasm32-wasip1 a.rs").unwrap(), "a.rs");
        assert_eq!(rest("a.rs --target wasm32-wasip2"), None);
        assert_eq!(rest("--crate-name wasm32-wasip1"), None);
    }
}
