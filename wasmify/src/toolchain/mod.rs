//! The compilers and libraries that turn a crate into a wasm module.

mod cargo;
mod edits;
pub mod extensions;
mod flags;
mod install;
mod libraries;
mod native;
mod process;
mod rust;
mod store;
mod survey;
mod wrapper;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use wasmify_wit::recipe::Build;

use install::{Installed, optional, zig};
use rust::{Rust, Std};
use store::Store;

pub use survey::{Status, survey};
pub use wrapper::run_as_tool;

pub const TARGET: &str = "wasm32-wasip1";

/// `src/allocator.rs` of every guest crate.
pub const GUEST_ALLOCATOR: &str = include_str!("../../guest/allocator.rs");

/// What [`GUEST_ALLOCATOR`] needs. It relies on this version's chunk layout.
pub const GUEST_DEPENDENCIES: &str = "dlmalloc = \"=0.2.14\"\n";

const INSTALL: &str = "run `wasmify doctor --install`";

/// The features that a module may use. wasm-opt must accept these and introduce no other.
const WASM_OPT_FEATURES: &[&str] = &[
    "--enable-bulk-memory",
    "--enable-exception-handling",
    "--enable-extended-const",
    "--enable-multivalue",
    "--enable-mutable-globals",
    "--enable-nontrapping-float-to-int",
    "--enable-reference-types",
    "--enable-sign-ext",
    "--enable-simd",
];

/// Folds constants into the offsets of loads and stores. That changes only accesses that wrap
/// around into the first KiB, which is the far end of the stack. wasm-opt's general levels are
/// left out: they reshape LLVM's loops into ones that Cranelift compiles worse.
const WASM_OPT_PASSES: &[&str] =
    &["--debuginfo", "--low-memory-unused", "--optimize-added-constants-propagate"];

pub struct Toolchain {
    store: Store,
    rust: Rust,
    std: Std,
    zig: zig::Zig,
    libc: PathBuf,
    /// Our own headers and libraries, from `guest/`.
    support: PathBuf,
    simde: Option<Installed>,
    wasm_opt: Option<Installed>,
    cmake: Option<Installed>,
}

impl Toolchain {
    pub fn find() -> Result<Self> {
        let store = Store::open()?;
        let rust = Rust::find()?;
        let (zig, libc, std) = (zig::find(&store), zig::libc(&store), rust.std(&store));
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
            support: libraries::support(&store, &zig)?,
            simde: optional::simde(&store),
            wasm_opt: optional::wasm_opt(&store),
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
            ("rust-std", Some(self.std.origin().to_owned())),
            ("zig", Some(zig::VERSION.to_owned())),
            ("guest-support", Some(libraries::support_digest())),
            ("simde", version(&self.simde)),
            ("wasm-opt", version(&self.wasm_opt)),
        ]
        .into_iter()
        .filter_map(|(name, version)| Some((name.to_owned(), version?)))
        .collect()
    }

    /// The optional tools that this build would use and lacks.
    pub fn warnings(&self, build: &Build) -> Vec<String> {
        let lacks = [
            ("SIMDe", build.tuned() && build.intrinsics.is_some() && self.simde.is_none()),
            ("wasm-opt", wants_wasm_opt(build) && self.wasm_opt.is_none()),
        ];
        let lacking = lacks.into_iter().filter(|(_, lacks)| *lacks);
        lacking
            .map(|(name, _)| format!("{name} is missing, so the sandbox will be slower; {INSTALL}"))
            .collect()
    }

    /// Runs wasm-opt, if it is there and wanted. Function names survive, for backtraces.
    pub fn optimise(&self, wasm: Vec<u8>, build: &Build) -> Result<Vec<u8>> {
        let Some(tool) = self.wasm_opt.as_ref().filter(|_| wants_wasm_opt(build)) else {
            return Ok(wasm);
        };
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (input, output) = (scratch.path().join("in.wasm"), scratch.path().join("out.wasm"));
        fs::write(&input, wasm)?;
        let mut command = std::process::Command::new(&tool.path);
        command.args(WASM_OPT_PASSES).args(WASM_OPT_FEATURES);
        process::run(command.arg(&input).arg("-o").arg(&output))
            .context("set `wasm-opt = false` in the recipe's `build` table to do without it")?;
        Ok(fs::read(output)?)
    }

    /// The compiler with no arguments, for questions about headers.
    pub fn clang(&self) -> std::process::Command {
        self.zig.llvm("clang")
    }

    /// The arguments with which libclang sees a header as the C or C++ compiler does.
    pub fn clang_args(&self, cxx: bool) -> Vec<String> {
        // Hidden is the default for wasm, and bindgen skips hidden functions.
        let mut args = vec!["-fvisibility=default".to_owned()];
        args.extend(flags::target(&self.zig, &self.support, cxx));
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

fn wants_wasm_opt(build: &Build) -> bool {
    build.tuned() && build.wasm_opt != Some(false)
}
