//! The libraries that are compiled on first use, from sources that are already here: our own
//! in `guest/`, and zig's libc++ with exceptions.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::batch::Batch;
use super::extensions::has_extension;
use super::install::zig::{self, Zig};
use super::store::Store;
use super::{flags, libc, posix};
use crate::cache;

macro_rules! guest_files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../guest/", $path)))),*] };
}

const GUEST_FILES: &[(&str, &str)] = guest_files![
    "include/bits/signal.h",
    "include/errno.h",
    "include/execinfo.h",
    "include/fcntl.h",
    "include/fenv.h",
    "include/linux/limits.h",
    "include/netinet/in.h",
    "include/poll.h",
    "include/setjmp.h",
    "include/stdio.h",
    "include/stdlib.h",
    "include/sys/cdefs.h",
    "include/sys/ioctl.h",
    "include/sys/random.h",
    "include/sys/resource.h",
    "include/sys/socket.h",
    "include/time.h",
    "include/wasmify/exchange.h",
    "include/wasmify/thunks.hpp",
    "long_double.c",
    "speed/memory.c",
    "support/files.c",
    "support/longjmp_tag.s",
    "support/process.c",
    "support/random.c",
    "support/semaphore.c",
    "support/signal.c",
    "support/temporary.c",
    "support/time.c",
];

const CXX_FILES: &[(&str, &str)] =
    guest_files!["cxx/exception_tag.s", "cxx/missing.h", "cxx/uncaught.cpp"];

/// What wasi-libc leaves out of musl, though it needs nothing of an operating system.
const FROM_MUSL: &[&str] =
    &["legacy/err.c", "network/inet_addr.c", "network/inet_legacy.c", "network/inet_ntoa.c"];

/// libc's functions that `guest/support/files.c` stands in front of.
pub const WRAPPED: [&str; 3] = ["__wasilibc_nocwd_fstatat", "fstat", "mmap"];

pub const SUPPORT_ARCHIVE: &str = "libsupport.a";
/// An object rather than an archive, so that it wins over libc's weak definitions.
pub const SPEED_OBJECT: &str = "speed.o";
pub const LONG_DOUBLE_OBJECT: &str = "long_double.o";
pub const CXX_ARCHIVE: &str = "libc++.a";

/// Libraries that build scripts ask for by name, and whose contents the linker adds anyway.
const PLACEHOLDERS: &[&str] = &[
    "c",
    "c++",
    "c++abi",
    "dl",
    "m",
    "pthread",
    "rt",
    "setjmp",
    "stdc++",
    "unwind",
    "util",
    "wasi-emulated-getpid",
    "wasi-emulated-mman",
    "wasi-emulated-process-clocks",
    "wasi-emulated-signal",
];

/// Zig's sources that are for other systems, or that another file replaces.
const CXX_LEFT_OUT: &[&str] = &[
    "cxa_noexception.cpp",
    "cxa_thread_atexit.cpp",
    "int128_builtins.cpp",
    "stdlib_new_delete.cpp",
];

fn digest(files: &[(&str, &str)]) -> String {
    let texts = files
        .iter()
        .map(|(_, text)| *text)
        .chain([include_str!("flags.rs"), include_str!("posix.rs")])
        .chain(FROM_MUSL.iter().copied());
    crate::digest::of_bytes((texts.collect::<String>() + &libc::digest()).as_bytes())[..12]
        .to_owned()
}

pub fn support_digest() -> String {
    digest(&[GUEST_FILES, CXX_FILES].concat())
}

/// A folder with the headers, the placeholders in `lib/`, the support archive and two objects.
pub fn support(store: &Store, zig: &Zig, libc: &Path) -> Result<PathBuf> {
    let fill = |into: &Path, scratch: &Path| {
        let sources = write(GUEST_FILES, into)?;
        posix::write(&libc.join(libc::HEADERS), &into.join(posix::HEADERS))?;
        fs::create_dir(into.join("lib"))?;
        for name in PLACEHOLDERS {
            fs::write(into.join(format!("lib/lib{name}.a")), "!<arch>\n")?;
        }
        let (batch, target) =
            (Batch { store, zig, scratch }, flags::target(zig, libc, into, false));
        let setjmp = zig.lib().join("libc/wasi/libc-top-half/musl/src/setjmp/wasm32/rt.c");
        let support = sources.into_iter().filter(|file| file.starts_with(into.join("support")));
        let musl = FROM_MUSL.iter().map(|file| zig.lib().join("libc/musl/src").join(file));
        let own = [&target[..], &["-D__inet_aton=inet_aton".to_owned()]].concat();
        let jobs: Vec<_> =
            support.chain(musl).chain([setjmp]).map(|file| (file, own.clone())).collect();
        batch.archive(&jobs, &into.join(SUPPORT_ARCHIVE))?;
        let long_double = (into.join("long_double.c"), target.clone());
        batch.compile(&long_double, &into.join(LONG_DOUBLE_OBJECT))?;
        let speed =
            [target, flags::owned(&["-msimd128", "-mbulk-memory", "-fno-builtin"])].concat();
        batch.compile(&(into.join("speed/memory.c"), speed), &into.join(SPEED_OBJECT))
    };
    let entry = store.ensure(&format!("support-{}-{}", zig::VERSION, digest(GUEST_FILES)), fill);
    entry.context("cannot compile the guest's support library")
}

/// libc++, libc++abi and the unwinder in one archive. Zig's own build of them cannot throw.
pub fn cxx(store: &Store, zig: &Zig, libc: &Path, support: &Path) -> Result<PathBuf> {
    let is_cxx = |file: &Path| has_extension(file, &["cpp"]);
    let fill = |into: &Path, scratch: &Path| {
        let (headers, mut sources): (Vec<_>, Vec<_>) =
            write(CXX_FILES, scratch)?.into_iter().partition(|file| has_extension(file, &["h"]));
        sources.push(zig.lib().join("libunwind/src/Unwind-wasm.c"));
        for folder in ["libcxx/src", "libcxx/src/filesystem", "libcxx/src/ryu", "libcxxabi/src"] {
            for file in fs::read_dir(zig.lib().join(folder))? {
                let file = file?.path();
                if is_cxx(&file) && !CXX_LEFT_OUT.iter().any(|name| file.ends_with(name)) {
                    sources.push(file);
                }
            }
        }
        sources.sort();
        let mut extra = flags::owned(flags::EXCEPTIONS);
        extra.extend(flags::owned(&[
            "-D_LIBCPP_BUILDING_LIBRARY",
            "-D_LIBCXXABI_BUILDING_LIBRARY",
            "-D_LIBUNWIND_HIDE_SYMBOLS",
            "-DLIBCXX_BUILDING_LIBCXXABI",
            "-DLIBC_NAMESPACE=__llvm_libc_common_utils",
            "-fdeclspec",
        ]));
        extra.extend(headers.iter().map(|header| format!("--include={}", header.display())));
        for folder in ["libcxx/src", "libcxx/libc", "libunwind/include"] {
            extra.push(format!("-I{}", zig.lib().join(folder).display()));
        }
        let job = |file: PathBuf| {
            let target = flags::target(zig, libc, support, is_cxx(&file));
            (file, [target, extra.clone()].concat())
        };
        let jobs: Vec<_> = sources.into_iter().map(job).collect();
        Batch { store, zig, scratch }.archive(&jobs, &into.join(CXX_ARCHIVE))
    };
    let entry = store.ensure(&format!("libcxx-{}-{}", zig::VERSION, digest(CXX_FILES)), fill);
    Ok(entry.context("cannot compile the C++ standard library")?.join(CXX_ARCHIVE))
}

fn write(files: &[(&str, &str)], into: &Path) -> Result<Vec<PathBuf>> {
    let write = |(name, text): &(&str, &str)| {
        let path = into.join(name);
        cache::put(&path, text).map(|_| path)
    };
    files.iter().map(write).collect()
}
