//! Compiles modules to native code and loads them while a test runs.
//!
//! A program links its modules. Tests have thousands, so they open each as a shared library.

#![warn(clippy::undocumented_unsafe_blocks)]

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{env, fs};

use wasmify_sfi::{Error, Llvm, Translation};
use wasmify_sfi_runtime::Module;

/// The compiler that `wasmify doctor --install` has put into the cache.
static ZIG: LazyLock<PathBuf> = LazyLock::new(|| {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("WASMIFY_CACHE_DIR")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("wasmify")))
        .or_else(|| Some(variable("HOME")?.join(".cache/wasmify")));
    let tools = cache.and_then(|cache| fs::read_dir(cache.join("toolchain")).ok());
    let candidates = tools.into_iter().flatten().flatten().map(|it| it.path().join("ziglang/zig"));
    candidates.filter(|zig| zig.is_file()).max().expect("run `wasmify doctor --install` first")
});

/// A module that is in the process for as long as this lives.
pub struct Loaded {
    library: *mut libc::c_void,
    module: *const Module,
}

/// The nanoseconds that [`compile`] has spent on compiling, and on verifying.
pub static TIMES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// The objects of a module, in `folder`. It fails if the verifier refuses them.
pub fn compile(wasm: &[u8], folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (llvm, start) =
        (Llvm { clang: &|| zig("clang"), objects: folder, progress: &|_, _| {} }, Instant::now());
    let objects = Translation::new(wasm)?.compile(&llvm)?;
    let compiled = Instant::now();
    let contents = objects.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    wasmify_sfi_verifier::verify(&contents).map_err(|violation| {
        Error::Compiler(format!("the verifier refuses its output: {violation}"))
    })?;
    for (sum, time) in TIMES.iter().zip([compiled - start, compiled.elapsed()]) {
        sum.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
    }
    Ok(objects)
}

/// Makes a shared library of a module's objects.
pub fn link(objects: &[PathBuf], library: &Path) -> std::io::Result<()> {
    let mut link = zig("ld.lld");
    link.args(["-shared", "--no-undefined", "--eh-frame-hdr", "--threads=1", "-o"]);
    let link = link.arg(library).args(objects).output()?;
    assert!(link.status.success(), "{}", String::from_utf8_lossy(&link.stderr));
    Ok(())
}

/// One of the LLVM programs inside zig.
pub fn zig(program: &str) -> Command {
    let mut command = Command::new(&*ZIG);
    command.arg(program);
    command
}

impl Loaded {
    /// `WASMIFY_TEST_MODULES` names a folder that keeps modules for a run with no compiler.
    pub fn new(wasm: &[u8]) -> Result<Self, Error> {
        let kept = env::var_os("WASMIFY_TEST_MODULES").map(PathBuf::from);
        let scratch = tempfile::tempdir_in(kept.clone().unwrap_or_else(env::temp_dir))?;
        let symbol = Translation::new(wasm)?.symbol();
        let path = kept.as_deref().unwrap_or(scratch.path()).join(format!("{symbol}.so"));
        if !path.exists() {
            let linked = scratch.path().join("module.so");
            link(&compile(wasm, scratch.path())?, &linked)?;
            fs::rename(linked, &path)?;
        }
        // SAFETY: the verifier has accepted its objects.
        Ok(unsafe { Self::open(&path, &symbol) })
    }

    /// # Safety
    ///
    /// The library must have been linked from objects that the verifier accepts.
    pub unsafe fn open(path: &Path, symbol: &str) -> Self {
        let [path, symbol] =
            [path.as_os_str().as_bytes(), symbol.as_bytes()].map(|it| CString::new(it).unwrap());
        // SAFETY: such a library has no constructors.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            assert!(!library.is_null(), "{:?}", std::ffi::CStr::from_ptr(libc::dlerror()));
            Self { library, module: libc::dlsym(library, symbol.as_ptr()).cast() }
        }
    }

    /// # Safety
    ///
    /// Nothing may use the module once this is dropped.
    pub unsafe fn module(&self) -> &'static Module {
        // SAFETY: the symbol is the translator's descriptor.
        unsafe { self.module.as_ref() }.expect("the library defines it")
    }

    /// Keeps the module for good.
    pub fn leak(self) -> &'static Module {
        // SAFETY: it is never dropped.
        unsafe { std::mem::ManuallyDrop::new(self).module() }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: `module` requires that it is no longer used.
        unsafe { libc::dlclose(self.library) };
    }
}
