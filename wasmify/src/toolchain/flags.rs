//! The compiler flags that every C and C++ file gets.

use std::path::Path;

use super::install::zig::Zig;
use super::{libc, posix};

/// What LLVM calls the guest's target.
pub const TRIPLE: &str = "wasm64-wasip1";

/// The parts of POSIX that wasi-libc imitates when asked to.
const EMULATED: [&str; 4] = ["GETPID", "MMAN", "PROCESS_CLOCKS", "SIGNAL"];

/// Zig ships libc++ without a `__config_site`, so its configuration comes as defines.
const LIBCXX_CONFIGURATION: &[&str] = &[
    "ABI_NAMESPACE=__1",
    "ABI_VERSION=1",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    "DISABLE_VISIBILITY_ANNOTATIONS",
    "HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE",
    "HAS_FILESYSTEM=1",
    "HAS_LOCALIZATION=1",
    "HAS_MONOTONIC_CLOCK=1",
    "HAS_MUSL_LIBC=1",
    "HAS_RANDOM_DEVICE=1",
    "HAS_TERMINAL=1",
    // Mutexes and `call_once` work on wasi-libc's single thread; only starting another fails.
    "HAS_THREADS=1",
    "HAS_THREAD_API_PTHREAD=1",
    "HAS_UNICODE=1",
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "HAS_WIDE_CHARACTERS=1",
    "PSTL_BACKEND_SERIAL",
];

/// The target, and the headers of the compiler and of libc, of which `wasi` has WASI's own.
pub fn system(zig: &Zig, wasi: &Path) -> Vec<String> {
    let mut flags = vec![format!("--target={TRIPLE}"), "-nostdinc".into()];
    flags.push("-mexception-handling".into());
    flags.extend(EMULATED.map(|part| format!("-D_WASI_EMULATED_{part}=")));
    let [compiler, musl] = ["include", "libc/include/generic-musl"].map(|dir| zig.lib().join(dir));
    flags.extend([&compiler, wasi, &musl].map(system_folder));
    flags
}

/// What decides how a header reads: the target, the system's headers and their configuration.
pub fn target(zig: &Zig, libc: &Path, support: &Path, cxx: bool) -> Vec<String> {
    let mut flags = Vec::new();
    if cxx {
        flags.push("-nostdinc++".into());
        flags.extend(LIBCXX_CONFIGURATION.iter().map(|setting| format!("-D_LIBCPP_{setting}")));
        let folders = ["libcxx/include", "libcxxabi/include"].map(|dir| zig.lib().join(dir));
        flags.extend(folders.iter().map(|folder| system_folder(folder)));
    }
    flags.extend(["include", posix::HEADERS].map(|folder| system_folder(&support.join(folder))));
    // LLVM refuses this for wasm. Null is what GCC gives where it cannot tell.
    flags.push("-D__builtin_return_address(level)=((void*)0)".into());
    flags.extend(system(zig, &libc.join(libc::HEADERS)));
    flags
}

fn system_folder(folder: &Path) -> String {
    format!("-isystem{}", folder.display())
}

/// How code is generated. Only a function that uses `setjmp` or `longjmp` gets exception
/// instructions from these, and it gets the `exnref` form, the one that Wasmtime runs.
pub const CODE: &[&str] = &[
    "--no-default-config",
    "-mcpu=lime1",
    "-mllvm",
    "-wasm-enable-sjlj",
    "-mllvm",
    "-wasm-use-legacy-eh=false",
    "-ffunction-sections",
    "-fdata-sections",
    // A library's warnings are not the user's to fix, and they bury its errors.
    "-w",
];

pub const EXCEPTIONS: &[&str] = &["-fexceptions", "-fwasm-exceptions"];

/// `memory.copy` and `memory.fill` are calls into the host, which cost more than a short copy
/// does. Without them the compiler calls `guest/speed/memory.c`, which chooses by length.
pub const TUNED: &[&str] = &["-msimd128", "-mno-bulk-memory", "-mno-bulk-memory-opt"];

/// Old C that GCC compiles with a warning.
pub const LENIENT_C: &[&str] = &[
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-incompatible-function-pointer-types",
    "-Wno-incompatible-pointer-types",
    "-Wno-int-conversion",
    "-Wno-return-mismatch",
];

pub fn owned(flags: &[&str]) -> Vec<String> {
    flags.iter().map(|&flag| flag.to_owned()).collect()
}

pub fn defines(defines: &[String]) -> impl Iterator<Item = String> {
    defines.iter().map(|define| format!("-D{define}"))
}
