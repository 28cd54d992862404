//! The compilers and libraries that turn a crate into a WebAssembly module.
//!
//! The *toolchain* is the user's rustc, the clang and lld in zig's package, and the C and Rust
//! libraries for the guest's target. All but rustc is kept in the *store*, a folder of the cache.
//!
//! - `store` holds what is installed, `install` fetches it, and `status` reports on it.
//! - `libc`, `libraries` and `rust` build the guest's libraries, and `batch` compiles their C.
//!   `posix` completes libc's headers, and `std_edits` adapts Rust's library for sandboxed Rust.
//! - `cargo` sets up the cargo command for a guest, with `flags` and a recipe's `edits`.
//! - `wrapper` and `rustc` are this program in the roles of C compiler, linker and rustc.
//! - `native` runs LLVM for the native back end.
//! - `process` runs other programs, and `extensions` tells C files by their names.
//!
//! The text of `libc/`, `flags.rs`, `rust.rs`, `rustc.rs` and `std_edits.rs` is part of the names in
//! the store, so any edit there makes `wasmify doctor --install` build those libraries again.

mod batch;
mod cargo;
mod edits;
pub mod extensions;
mod flags;
mod install;
mod libc;
mod libraries;
mod native;
mod posix;
mod process;
mod rust;
mod rustc;
mod status;
mod std_edits;
mod store;
mod wrapper;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use wasmify_wit::recipe::Build;

use self::install::{Installed, optional, zig};
use self::rust::{Rust, Std};
use self::store::Store;
use crate::files::{self, Files};

pub use status::{ToolStatus, status};
pub use std_edits::ABSENT;

/// The target that cargo and build scripts see. The compilers behind it have 64-bit pointers.
pub const TARGET: &str = "wasm32-wasip1";

/// `src/allocator.rs` of every guest crate.
pub const GUEST_ALLOCATOR: &str = include_str!("../../guest/allocator.rs");

/// What [`GUEST_ALLOCATOR`] needs. It relies on this version's chunk layout.
pub const GUEST_DEPENDENCIES: &str = "dlmalloc = \"=0.2.14\"\n";

const INSTALL: &str = "run `wasmify doctor --install`";

/// Does the work of a compiler or the linker, if this program was started under its name.
pub fn run_as_tool() -> Option<ExitCode> {
    wrapper::run_as_tool().or_else(rustc::run_as_rustc)
}

pub struct Toolchain {
    store: Store,
    rust: Rust,
    /// The sysroot with the guest's standard library.
    std: PathBuf,
    /// Whether a panic unwinds with that library.
    unwinds: bool,
    zig: zig::Zig,
    libc: PathBuf,
    /// Our own headers and libraries, from `guest/`.
    support: PathBuf,
    simde: Option<Installed>,
    cmake: Option<Installed>,
}

impl Toolchain {
    pub fn find() -> Result<Self> {
        let store = Store::open()?;
        let rust = Rust::find()?;
        let (zig, libc, std) = (zig::find(&store), libc::find(&store), rust.std(&store));
        let missing = [
            zig.is_none().then(|| format!("zig {} (the C compiler)", zig::VERSION)),
            libc.is_none().then(|| "wasi-libc".to_owned()),
            std.is_none().then(|| rust.missing_std(&store)),
        ];
        let (Some(zig), Some(libc), Some(std)) = (zig, libc, std) else {
            let missing: Vec<_> = missing.into_iter().flatten().collect();
            bail!("the wasm toolchain is missing {}; {INSTALL}", missing.join(", "));
        };
        Ok(Self {
            support: libraries::support(&store, &zig, &libc)?,
            simde: optional::simde(&store),
            cmake: optional::cmake(&store),
            store,
            rust,
            std,
            unwinds: false,
            zig,
            libc,
        })
    }

    /// The toolchain for sandboxed Rust, whose standard library is built at its first use.
    pub fn for_rust() -> Result<Self> {
        let found = Self::find()?;
        let std = found.rust.install_std(&found.store, Std::ForRust);
        let std = std.context("cannot build the standard library for sandboxed Rust")?;
        Ok(Self { std, unwinds: true, ..found })
    }

    /// The version of each tool that decides a module's bytes.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let mut versions = BTreeMap::from([
            ("rustc".to_owned(), self.rust.description()),
            ("rust-std".to_owned(), rust::std_digest()),
            ("zig".to_owned(), zig::VERSION.to_owned()),
            ("guest-support".to_owned(), libraries::support_digest()),
        ]);
        versions.extend(self.simde.as_ref().map(|it| ("simde".to_owned(), it.version.to_owned())));
        versions
    }

    /// A warning for each optional tool that this build would use and that is missing.
    pub fn warnings(&self, build: &Build) -> Vec<String> {
        let lacks = build.tuned() && build.intrinsics.is_some() && self.simde.is_none();
        let warning = || format!("SIMDe is missing, so the sandbox will be slower; {INSTALL}");
        lacks.then(warning).into_iter().collect()
    }

    /// The compiler with no arguments, for questions about headers.
    pub fn clang(&self) -> std::process::Command {
        self.zig.llvm("clang")
    }

    /// The arguments with which libclang sees a header as the C or C++ compiler does.
    pub fn clang_args(&self, cxx: bool) -> Vec<String> {
        // Hidden is the default for wasm, and bindgen skips hidden functions.
        let mut args = vec!["-fvisibility=default".to_owned()];
        args.extend(flags::target(&self.zig, &self.libc, &self.support, cxx));
        args
    }

    /// The licence files that the guest's C library requires in a generated crate. libc++ requires
    /// none for compiled code.
    pub fn licenses(&self) -> Result<Files> {
        let lib = self.zig.lib();
        let read = |(name, file)| Ok((format!("licenses/{name}"), files::read(&lib.join(file))?));
        let licenses = [
            ("musl/COPYRIGHT", "libc/musl/COPYRIGHT"),
            ("wasi-libc/LICENSE", "libc/wasi/LICENSE"),
            ("wasi-libc/LICENSE-MIT", "libc/wasi/LICENSE-MIT"),
            ("zig/LICENSE", "../LICENSE"),
        ];
        licenses.into_iter().map(read).collect()
    }

    /// The shared library's own path, which is also a valid `LIBCLANG_PATH`.
    pub fn libclang(&self) -> Result<PathBuf> {
        let found = optional::libclang(&self.store).map(|tool| tool.path);
        found.with_context(|| format!("reading C headers needs libclang; {INSTALL}"))
    }
}
