//! The linker: lld, with the guest's memory layout and its C and C++ libraries.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use wasmify_runtime::__private::tool::ORIGIN;
use wasmparser::{Parser, Payload};

use super::{ToolSettings, constructors, succeeds, uncaught};
use crate::toolchain::libc;
use crate::toolchain::libraries::{self, LONG_DOUBLE_OBJECT, SPEED_OBJECT, SUPPORT_ARCHIVE};

/// How the names of the C++ library's symbols start.
const CXX_SYMBOLS: &[&str] = &["_Z", "_Unwind_", "__cxa_", "__dynamic_cast", "__wasm_lpad_context"];

const MAINS: [&str; 2] = ["main", "__main_argc_argv"];

/// How the names start of the archives that are made from a plain folder.
const FOLDER_LIBRARY: &str = "libwasmify_";

pub fn run(settings: &ToolSettings, args: Vec<String>) -> Result<bool> {
    // Only rustc passes `-flavor` first, so that tells the guest's link from a build script's.
    let guest = args.first().is_some_and(|arg| arg == "-flavor");
    let args = args.into_iter().skip(if guest { 2 } else { 0 }).collect();
    let mut args = settings.system_paths().remove(args, &["-L"]);
    args.retain(|arg| !is_for_elf(arg) && arg != "--allow-undefined");
    // A configure check must fail on an undefined symbol, since that is its answer. A C project's
    // other programs are never run, so they may have undefined symbols.
    let strict = !guest && is_configure_check(&args);
    if guest {
        // With the stack first, an overflow leaves the memory and traps instead of reaching data.
        // The addresses below the origin count as stack here, and the lowering leaves them out.
        args.extend([
            "--stack-first".into(),
            "-z".into(),
            format!("stack-size={}", ORIGIN + settings.stack),
        ]);
        let exports = ["--export-table", "--growable-table", "--export=__stack_pointer"];
        args.extend(exports.map(String::from));
        args.extend(libraries::WRAPPED.map(|name| format!("--wrap={name}")));
    } else {
        args.extend(MAINS.map(|main| format!("--export-if-defined={main}")));
    }

    // A first link tells whether any live code needs the C++ library, which is slow to compile
    // and brings exception handling with it.
    let mut trial = try_link(settings, &args)?;
    if guest && has_only_own_duplicates(&trial.errors) {
        args.push("--allow-multiple-definition".to_owned());
        trial = try_link(settings, &args)?;
    }
    let anchors = constructors::anchors(&trial.extracted, settings.store.root())?;
    if guest && !anchors.is_empty() {
        args.extend(anchors.iter().map(|name| format!("--export-if-defined={name}")));
        trial = try_link(settings, &args)?;
    }
    let trial = trial.errors;
    let cxx = lacks_cxx_library(&trial, settings.unwinds)
        .then(|| libraries::cxx(&settings.store, &settings.zig, &settings.libc, &settings.support))
        .transpose()?;
    let guarded = guest && cxx.is_some();
    let mut lld = lld(settings, &args, cxx.as_deref());
    if !strict {
        lld.arg("--allow-undefined");
    }
    let mismatched = trial.split("function signature mismatch: ").skip(1);
    let mismatched: Vec<_> = mismatched.filter_map(|rest| rest.lines().next()).collect();
    if guest {
        // The linker has replaced the calls of a mismatched definition with traps. Exporting the
        // definition keeps it in the module, so that `rewrite` can adapt the calls or report them.
        lld.args(mismatched.iter().map(|name| format!("--export-if-defined={name}")));
    }
    if let Some(module) = output(&args).filter(|_| guest && settings.unwinds) {
        lld.arg(format!("--Map={}", module.with_extension("map").display()));
    }
    if guarded {
        lld.args([uncaught::HANDLER, uncaught::TAG].map(|name| format!("--export={name}")));
    }
    let linked = succeeds(&mut lld)?;
    if let Some(module) = output(&args).filter(|_| linked && guarded) {
        uncaught::guard_exports(module, &mismatched)?;
    }
    // Some checks define `main` only if their answer is yes.
    if let Some(module) = output(&args).filter(|it| linked && is_probe(it)) {
        ensure!(has_main(&fs::read(module)?), "undefined symbol: main");
    }
    Ok(linked)
}

fn has_main(wasm: &[u8]) -> bool {
    Parser::new(0).parse_all(wasm).flatten().any(|payload| match payload {
        Payload::ExportSection(exports) => {
            exports.into_iter().flatten().any(|it| MAINS.contains(&it.name))
        }
        _ => false,
    })
}

/// What a link without the C++ library has printed.
struct Trial {
    errors: String,
    /// Why each member of an archive was taken.
    extracted: String,
}

fn try_link(settings: &ToolSettings, args: &[String]) -> Result<Trial> {
    let options = ["--no-demangle", "--error-limit=0", "--why-extract=-"];
    let output = lld(settings, args, None).args(options).output()?;
    let [errors, extracted] =
        [output.stderr, output.stdout].map(|it| String::from_utf8_lossy(&it).into_owned());
    Ok(Trial { errors, extracted })
}

/// Whether symbols are defined twice, and only among the files of a plain folder. Those are linked
/// whole, and may be variants of which a build is to take one. The first is then taken.
fn has_only_own_duplicates(errors: &str) -> bool {
    let mut places = errors
        .split("duplicate symbol: ")
        .skip(1)
        .flat_map(|it| it.lines().skip(1).take(2))
        .peekable();
    places.peek().is_some() && places.all(|line| line.contains(FOLDER_LIBRARY))
}

fn lld(settings: &ToolSettings, args: &[String], cxx_library: Option<&Path>) -> Command {
    let mut lld = settings.zig.llvm("wasm-ld");
    lld.arg("-mwasm64").arg(settings.libc.join(libc::REACTOR));
    lld.arg(settings.support.join(LONG_DOUBLE_OBJECT));
    if settings.tuned {
        lld.arg(settings.support.join(SPEED_OBJECT));
    }
    lld.args(args).arg("-L").arg(settings.support.join("lib"));
    lld.args(cxx_library).arg(settings.support.join(SUPPORT_ARCHIVE));
    lld.args(libc::ARCHIVES.map(|archive| settings.libc.join(archive)));
    lld.args(["--no-entry", "--export=_initialize", "--no-fatal-warnings"]);
    lld
}

fn lacks_cxx_library(errors: &str, rust_unwinds: bool) -> bool {
    let mut undefined = errors.split("undefined symbol: ").skip(1);
    undefined.any(|name| {
        name.starts_with(uncaught::TAG) && !rust_unwinds
            || CXX_SYMBOLS.iter().any(|start| name.starts_with(start))
    })
}

/// The word after the last `-o`.
fn output(args: &[String]) -> Option<&Path> {
    args.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| Path::new(&pair[1]))
}

/// Options that build scripts pass for native libraries, and that wasm-ld refuses.
fn is_for_elf(arg: &str) -> bool {
    ["-Wl,", "-pthread", "--version-script=", "-rpath=", "--as-needed", "--no-as-needed"]
        .iter()
        .any(|start| arg.starts_with(start))
}

/// Whether the link is a configure check for a function. A C project's own tools and tests differ
/// in having several objects or in linking its library.
fn is_configure_check(args: &[String]) -> bool {
    let is_input = |arg: &&String| [".o", ".obj", ".a"].iter().any(|end| arg.ends_with(end));
    output(args).is_some_and(is_probe) || args.iter().filter(is_input).count() <= 1
}

/// Whether CMake or autoconf names its checks' programs so.
fn is_probe(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("cmTC_") || name == "conftest"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cxx_symbols_call_for_the_cxx_library() {
        let c = "wasm-ld: error: my_Zip.o: undefined symbol: fork\n";
        assert!(!lacks_cxx_library(c, false));
        assert!(lacks_cxx_library(
            &format!("{c}wasm-ld: error: a.o: undefined symbol: _Znwm\n"),
            true
        ));
    }

    #[test]
    fn only_configure_checks_must_resolve_every_symbol() {
        let check =
            |line: &str| is_configure_check(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert!(check("probe.o -lm -o probe"));
        assert!(check("check.c.obj libz.a -o build/cmTC_1f2e3"));
        assert!(!check("main.c.obj ../libthing.a -o tool"));
    }
}
