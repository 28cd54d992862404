//! The compilers and libraries that turn a crate into a wasm module.

mod batch;
mod cargo;
mod edits;
pub mod extensions;
mod flags;
mod install;
mod libc;
mod libraries;
mod native;
mod process;
mod rust;
mod rustc;
mod store;
mod survey;
mod wrapper;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use wasmify_wit::recipe::Build;

use install::{Installed, optional, zig};
use rust::Rust;
use store::Store;

pub use survey::{Status, survey};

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
            zig,
            libc,
        })
    }

    /// The version of each tool that decides a module's bytes.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let version = |tool: &Option<Installed>| tool.as_ref().map(|tool| tool.version.to_owned());
        [
            ("rustc", Some(self.rust.description())),
            ("rust-std", Some(rust::std_digest())),
            ("zig", Some(zig::VERSION.to_owned())),
            ("guest-support", Some(libraries::support_digest())),
            ("simde", version(&self.simde)),
        ]
        .into_iter()
        .filter_map(|(name, version)| Some((name.to_owned(), version?)))
        .collect()
    }

    /// The optional tools that this build would use and lacks.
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

    /// The names and texts of the notices that the guest's C library asks to be shipped with it.
    /// libc++ asks for none in compiled form.
    pub fn licenses(&self) -> Result<Vec<(&'static str, Vec<u8>)>> {
        let read = |(name, file)| {
            let path = self.zig.lib().join(file);
            Ok((name, fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?))
        };
        [
            ("musl/COPYRIGHT", "libc/musl/COPYRIGHT"),
            ("wasi-libc/LICENSE", "libc/wasi/LICENSE"),
            ("wasi-libc/LICENSE-MIT", "libc/wasi/LICENSE-MIT"),
            ("zig/LICENSE", "../LICENSE"),
        ]
        .into_iter()
        .map(read)
        .collect()
    }

    /// The shared library's own path, which is also a valid `LIBCLANG_PATH`.
    pub fn libclang(&self) -> Result<PathBuf> {
        let found = optional::libclang(&self.store).map(|tool| tool.path);
        found.with_context(|| format!("reading C headers needs libclang; {INSTALL}"))
    }
}
