//! The linker: lld, with the guest's memory layout and its C and C++ libraries.

use anyhow::Result;

use super::{Settings, output, succeeds, uncaught};
use crate::toolchain::install::zig::{LIBC_ARCHIVES, REACTOR};
use crate::toolchain::libraries::{self, SPEED_OBJECT, SUPPORT_ARCHIVE};

pub fn run(settings: &Settings, args: Vec<String>) -> Result<bool> {
    // rustc, and only rustc, opens with the flavour.
    let guest = args.first().is_some_and(|arg| arg == "-flavor");
    let args = args.into_iter().skip(if guest { 2 } else { 0 }).collect();
    let args = settings.host_paths().remove(args, &["-L"]);
    let args: Vec<_> = args.into_iter().filter(|arg| !is_for_elf(arg)).collect();
    let cxx = settings.cxx_marker().exists();

    let mut lld = settings.zig.llvm("wasm-ld");
    lld.arg(settings.libc.join(REACTOR));
    if settings.tuned {
        lld.arg(settings.support.join(SPEED_OBJECT));
    }
    lld.args(&args).arg("-L").arg(settings.support.join("lib"));
    if cxx {
        lld.arg(libraries::cxx(&settings.store, &settings.zig, &settings.support)?);
    }
    lld.arg(settings.support.join(SUPPORT_ARCHIVE));
    lld.args(LIBC_ARCHIVES.map(|archive| settings.libc.join(archive)));
    lld.args(["--no-entry", "--export=_initialize"]);
    if !guest {
        // Nothing runs these programs, so only a check's answer depends on what they lack.
        lld.args((!is_configure_check(&args)).then_some("--allow-undefined"));
        lld.args(["--export-if-defined=main", "--export-if-defined=__main_argc_argv"]);
        return succeeds(&mut lld);
    }

    // With the stack first, an overflow leaves the memory and traps instead of reaching data.
    lld.args(["--stack-first", "-z", &format!("stack-size={}", settings.stack)]);
    lld.args(["--export-table", "--growable-table", "--export=__stack_pointer"]);
    lld.args(["--allow-undefined", "--no-fatal-warnings"]);
    if cxx {
        lld.args([uncaught::HANDLER, uncaught::TAG].map(|name| format!("--export={name}")));
    }
    let linked = succeeds(&mut lld)?;
    if let Some(module) = output(&args).filter(|_| linked && cxx) {
        uncaught::guard_exports(module)?;
    }
    Ok(linked)
}

/// Options that build scripts pass for native libraries, and that wasm-ld refuses.
fn is_for_elf(arg: &str) -> bool {
    ["-Wl,", "-pthread", "--version-script=", "-rpath=", "--as-needed", "--no-as-needed"]
        .iter()
        .any(|start| arg.starts_with(start))
}

/// Tells a test of whether a function exists from a project's own tools and tests, which have
/// several objects or link the library.
fn is_configure_check(args: &[String]) -> bool {
    let name = output(args).and_then(|path| path.file_name()?.to_str()).unwrap_or_default();
    let is_input = |arg: &&String| [".o", ".obj", ".a"].iter().any(|end| arg.ends_with(end));
    name.starts_with("cmTC_") || name == "conftest" || args.iter().filter(is_input).count() <= 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_configure_checks_must_resolve_every_symbol() {
        let check =
            |line: &str| is_configure_check(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert!(check("probe.o -lm -o probe"));
        assert!(check("check.c.obj libz.a -o build/cmTC_1f2e3"));
        assert!(!check("main.c.obj ../libthing.a -o tool"));
    }
}
