//! The C and C++ compiler: clang, with the build script's arguments made fit for a sandbox.

use std::env;
use std::path::Path;

use anyhow::Result;

use super::{SETTINGS, Tool, ToolSettings, succeeds, wide_arithmetic};
use crate::toolchain::extensions::{CXX_SOURCES, has_extension};
use crate::toolchain::flags;

const INCLUDE_OPTIONS: &[&str] = &["-I", "-isystem", "-idirafter", "-iquote"];

/// Options that choose another machine, and take the next word as their value.
const DROPPED_WITH_VALUE: &[&str] = &["-target", "--target", "--sysroot", "-isysroot", "-arch"];

/// The starts of options that have no meaning in a single-threaded static module, or that ask
/// for a run-time library it lacks. `-msse2` and its like stay: build scripts probe with them,
/// and must be refused.
const DROPPED: &[&str] = &[
    "--sysroot=",
    "--target=",
    "-fPIC",
    "-fPIE",
    "-fcf-protection",
    "-ffat-lto-objects",
    "-flto",
    // The `cc` crate adds this for every WASI target.
    "-fno-exceptions",
    "-fpic",
    "-fpie",
    "-fstack-clash-protection",
    "-fstack-protector",
    // C++ gets it from `flags::EXCEPTIONS`.
    "-fwasm-exceptions",
    "-gdwarf",
    "-ggdb",
    "-m32",
    "-m64",
    "-march=",
    "-matomics",
    "-mcpu=",
    "-mtune=",
    "-mwide-arithmetic",
    "-pthread",
    "-shared",
    "-stdlib=",
];

/// Options with which the driver stops before it links.
const NO_LINK: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version"];

pub fn run(settings: &ToolSettings, args: Vec<String>, cxx_driver: bool) -> Result<bool> {
    let args = portable(settings.system_paths().remove(args, INCLUDE_OPTIONS));
    let cxx = is_cxx(&args, cxx_driver);
    let mut clang = settings.zig.llvm("clang");
    clang.env("SOURCE_DATE_EPOCH", "0");
    if cxx_driver {
        clang.arg("--driver-mode=g++");
    }
    clang.args(flags::CODE).arg("-O2");
    if !cxx {
        clang.args(flags::LENIENT_C);
    }
    // The system's header folders follow any that the build script names.
    clang.args(&args).args(flags::target(&settings.zig, &settings.libc, &settings.support, cxx));
    if cxx && !settings.flags.iter().any(|flag| flag == "-fno-exceptions") {
        clang.args(flags::EXCEPTIONS);
    }
    // A script that only preprocesses would find the header's text in its output.
    if settings.tuned && args.iter().any(|arg| arg == "-c") {
        clang.arg("-include").arg(settings.work.join(super::HINTS));
    }
    clang.args(&settings.flags);
    clang.args(settings.system_paths().remove(dependency_headers(), INCLUDE_OPTIONS));

    // Configure checks link small programs, to learn which functions exist.
    if !args.iter().any(|arg| NO_LINK.contains(&arg.as_str())) {
        let linker = settings.work.join("toolchain/bin").join(Tool::Linker.name());
        clang.args(["-nostdlib", "--no-wasm-opt"]).arg(format!("-fuse-ld={}", linker.display()));
        clang.env(SETTINGS, settings.work.join("toolchain/settings.json"));
    }
    match object_file(&args) {
        Some(object) => wide_arithmetic::compile(&mut clang, Path::new(object)),
        None => succeeds(&mut clang),
    }
}

/// The file to which a command compiles, if it names one and can be run twice.
fn object_file(args: &[String]) -> Option<&str> {
    let has = |option| args.iter().any(|arg| arg == option);
    let file = args.windows(2).rfind(|pair| pair[0] == "-o")?[1].as_str();
    (has("-c") && !has("-") && !file.starts_with("/dev/")).then_some(file)
}

/// Options for the headers that the crate's -sys dependencies publish. A build script may rely on
/// the system's copy of such a header without naming it, and these take that copy's place.
fn dependency_headers() -> Vec<String> {
    let variables = env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        (name.starts_with("DEP_") && name.ends_with("_INCLUDE")).then_some(value)
    });
    let lists: Vec<_> = variables.filter_map(|value| value.into_string().ok()).collect();
    let folders = lists.iter().flat_map(|list| match Path::new(list).is_dir() {
        true => vec![&**list],
        false => list.split([',', ':']).filter(|folder| !folder.is_empty()).collect(),
    });
    let mut options: Vec<_> = folders.map(|folder| format!("-idirafter{folder}")).collect();
    options.sort();
    options
}

fn portable(args: Vec<String>) -> Vec<String> {
    let mut kept = Vec::new();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        if DROPPED_WITH_VALUE.contains(&arg.as_str()) {
            args.next();
        } else if !DROPPED.iter().any(|start| arg.starts_with(start))
            && !matches!(arg.as_str(), "-g" | "-g1" | "-g2" | "-g3")
        {
            kept.push(arg);
        }
    }
    kept
}

fn is_cxx(args: &[String], cxx_driver: bool) -> bool {
    let language =
        args.iter().enumerate().rev().find_map(|(at, arg)| match arg.strip_prefix("-x")? {
            "" => args.get(at + 1).map(String::as_str),
            language => Some(language),
        });
    let is_cxx_file =
        |arg: &String| !arg.starts_with('-') && has_extension(Path::new(arg), CXX_SOURCES);
    match language {
        Some(language) if language != "none" => language.starts_with("c++"),
        _ => cxx_driver || args.iter().any(is_cxx_file),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn native_options_are_dropped_and_probes_still_fail() {
        let args = "-O3 --target=wasm32-wasip1 -target x86_64 -march=native -fPIC -pthread -g \
                    -fno-exceptions -flto=thin -mavx2 -DA=1 -c a.c";
        assert_eq!(portable(words(args)), words("-O3 -mavx2 -DA=1 -c a.c"));
    }

    #[test]
    fn the_language_comes_from_option_then_driver_then_file() {
        assert!(!is_cxx(&words("-c a.c -Ithing.cpp"), false));
        assert!(is_cxx(&words("-c a.cc"), false));
        assert!(is_cxx(&words("-c a.c"), true));
        assert!(is_cxx(&words("-E -x c++ -"), false));
        assert!(!is_cxx(&words("-xc -c a.cpp"), true));
    }
}
