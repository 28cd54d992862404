//! The cargo command that builds a guest, and the files that its compilers read.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use anyhow::{Context, Result, ensure};
use wasmify_runtime::__private::tool::USUAL_STACK;
use wasmify_wit::recipe::Build;

use super::edits::EditedFiles;
use super::wrapper::{self, Tool, ToolSettings};
use super::{INSTALL, TARGET, Toolchain, flags, process, rust, rustc};
use crate::cache::{link_to_self, put};

const STACK_RANGE: std::ops::RangeInclusive<u32> = (16 << 10)..=(1 << 30);

const COMPILERS: [(&str, Tool); 4] =
    [("CC", Tool::C), ("CXX", Tool::Cxx), ("AR", Tool::Ar), ("RANLIB", Tool::Ranlib)];

/// The usual header for each set of intrinsics, and SIMDe's header for the same set.
const INTRINSICS: [(&str, &str); 7] = [
    ("xmmintrin.h", "x86/sse.h"),
    ("emmintrin.h", "x86/sse2.h"),
    ("pmmintrin.h", "x86/sse3.h"),
    ("tmmintrin.h", "x86/ssse3.h"),
    ("smmintrin.h", "x86/sse4.1.h"),
    ("nmmintrin.h", "x86/sse4.2.h"),
    ("arm_neon.h", "arm/neon.h"),
];

impl Toolchain {
    /// `cargo` in `work`, set up to build for the sandbox into `work/target`. Cargo does not know
    /// that C objects depend on `build`, so the caller empties that folder when `build` changes.
    pub fn cargo(&self, work: &Path, source_root: &Path, build: &Build) -> Result<Command> {
        let (work, source_root) = (std::path::absolute(work)?, std::path::absolute(source_root)?);
        let (tools, remapped) = (work.join("toolchain"), self.remapped(&work, &source_root));
        let mut rustflags = vec![
            format!("-Clinker={}", Tool::Linker.name()),
            "-Clink-self-contained=no".to_owned(),
            format!("-Lnative={}", self.support.join("lib").display()),
        ];
        if build.tuned() {
            rustflags.push("-Ctarget-feature=+simd128".to_owned());
        }
        rustflags.extend(remapped.iter().map(|pair| format!("--remap-path-prefix={pair}")));
        let mut cargo = self.rust.cargo_in(&work, &work.join("target"), &rustflags);
        cargo.envs(self.rustc_variables(&work)?);
        cargo.envs(self.unwinds.then_some(("CARGO_PROFILE_RELEASE_PANIC", "unwind")));

        self.provide_tools(&mut cargo, &work, &source_root, build)?;
        let for_target = |name: &str| format!("{name}_{}", TARGET.replace('-', "_"));
        for (name, tool) in COMPILERS {
            cargo.env(for_target(name), tool.name());
        }
        cargo.env(for_target("CMAKE_TOOLCHAIN_FILE"), tools.join("wasi.cmake"));

        // The C++ arguments serve C headers too. Old bindgens know no variable for one target.
        let mut clang_args = self.clang_args(true);
        clang_args.extend(flags::defines(&build.defines));
        let clang_args = shlex::try_join(clang_args.iter().map(String::as_str))?;
        cargo.env("BINDGEN_EXTRA_CLANG_ARGS", clang_args);
        // bindgen adds the header folders of this compiler, so it must not find the build
        // machine's.
        cargo.env("CLANG_PATH", tools.join("bin").join(Tool::C.name()));
        if let Ok(libclang) = self.libclang() {
            cargo.env("LIBCLANG_PATH", libclang);
        }
        cargo.envs(&build.env);
        Ok(cargo)
    }

    /// A program of a library's own build system, with the environment that a build script has. Both
    /// paths are absolute.
    pub fn build_tool(
        &self,
        program: &Path,
        work: &Path,
        source_root: &Path,
        build: &Build,
    ) -> Result<Command> {
        let mut command = process::isolated(program);
        self.provide_tools(&mut command, work, source_root, build)?;
        command.envs(COMPILERS.map(|(name, tool)| (name, tool.name())));
        command.env("CMAKE_TOOLCHAIN_FILE", work.join("toolchain/wasi.cmake")).envs(&build.env);
        Ok(command)
    }

    pub fn cmake(&self) -> Result<&Path> {
        let cmake = self.cmake.as_ref().with_context(|| format!("CMake is missing; {INSTALL}"))?;
        Ok(&cmake.path)
    }

    /// Writes the compilers into `work`, and lets a command find them and nothing of this machine's.
    fn provide_tools(
        &self,
        command: &mut Command,
        work: &Path,
        source_root: &Path,
        build: &Build,
    ) -> Result<()> {
        let tools = work.join("toolchain");
        let settings =
            self.settings(work, source_root, build, &self.remapped(work, source_root))?;
        put(&tools.join("settings.json"), serde_json::to_string(&settings)?)?;
        put(&tools.join("wasi.cmake"), include_str!("../../guest/wasi.cmake"))?;
        Tool::ALL.iter().try_for_each(|tool| link_to_self(&tools.join("bin").join(tool.name())))?;

        // The tools go by name, because build scripts split a compiler's path at its spaces.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [tools.join("bin")].into_iter().chain(env::split_paths(&inherited));
        let cmake = self.cmake.iter().filter_map(|cmake| Some(cmake.path.parent()?.to_owned()));
        command.env("PATH", env::join_paths(path.chain(cmake))?);
        command.env(wrapper::SETTINGS, tools.join("settings.json"));
        // CMake 4 refuses projects that were written for versions before this one.
        command.env("CMAKE_POLICY_VERSION_MINIMUM", "3.5");
        command.env("PKG_CONFIG_LIBDIR", tools.join("no-packages"));
        command.env("SOURCE_DATE_EPOCH", "0");
        Ok(())
    }

    /// The variables with which any cargo in `work` takes [`TARGET`] for the guest's target.
    pub fn rustc_variables(&self, work: &Path) -> Result<Vec<(&'static str, PathBuf)>> {
        rustc::variables(&self.rust.rustc, &self.std, &std::path::absolute(work)?.join("toolchain"))
    }

    /// `FROM=TO` for each folder whose path depends on the machine. Later pairs win.
    fn remapped(&self, work: &Path, source_root: &Path) -> Vec<String> {
        let mut folders: Vec<(PathBuf, &str)> = vec![(self.store.root().into(), "/toolchain")];
        for (folder, name) in [(work, "/guest"), (source_root, "/source")] {
            folders.push((folder.into(), name));
            folders.extend(folder.canonicalize().ok().map(|real| (real, name)));
        }
        folders.extend(rust::registry_folders().into_iter().map(|folder| (folder, "/cargo")));
        folders.sort();
        folders.dedup();
        folders.iter().map(|(from, to)| format!("{}={to}", from.display())).collect()
    }

    fn settings(
        &self,
        work: &Path,
        source_root: &Path,
        build: &Build,
        remapped: &[String],
    ) -> Result<ToolSettings> {
        let tools = work.join("toolchain");
        let stack = build.stack.unwrap_or(USUAL_STACK);
        ensure!(
            STACK_RANGE.contains(&stack),
            "the recipe's `stack` is {stack} bytes; it must be between 16 KiB and 1 GiB"
        );
        let mut flags: Vec<_> = remapped.iter().map(|p| format!("-ffile-prefix-map={p}")).collect();
        let mut edited = EditedFiles::default().with(source_root, &build.edits)?;
        if build.tuned() {
            flags.extend(flags::owned(flags::TUNED));
            let marker = format!("#define WASMIFY_UNLIKELY {}\n", wasmify_sfi::UNLIKELY);
            put(&work.join(wrapper::HINTS), marker + include_str!("../../guest/speed/expect.h"))?;
            if let (Some(defines), Some(simde)) = (&build.intrinsics, &self.simde) {
                flags.extend(map_intrinsics(&simde.path, &tools.join("intrinsics"))?);
                flags.extend(flags::defines(defines));
            }
        }
        if let Some(speed) = build.speed.as_ref().filter(|_| build.tuned()) {
            match edited.clone().with(source_root, &speed.edits) {
                Ok(faster) => {
                    edited = faster;
                    flags.extend(flags::defines(&speed.defines).chain(speed.flags.clone()));
                }
                Err(error) => {
                    static SAID: Once = Once::new();
                    let warning = "building without the recipe's `speed` settings";
                    SAID.call_once(|| crate::console::warn(format!("{warning}: {error:#}")));
                }
            }
        }
        if let Some(map) = edited.write_overlay(source_root, &tools)? {
            flags.extend(["-ivfsoverlay".to_owned(), map.display().to_string()]);
        }
        flags.extend(
            build.include.iter().map(|dir| format!("-I{}", source_root.join(dir).display())),
        );
        flags.extend(flags::defines(&build.defines).chain(build.flags.clone()));
        Ok(ToolSettings {
            store: self.store.clone(),
            zig: self.zig.clone(),
            libc: self.libc.clone(),
            support: self.support.clone(),
            work: work.to_owned(),
            source_root: source_root.to_owned(),
            flags,
            stack: stack.next_multiple_of(16),
            tuned: build.tuned(),
            unwinds: self.unwinds,
        })
    }
}

/// Writes the CPU makers' headers as aliases of SIMDe's, and returns the flags that select them.
fn map_intrinsics(simde: &Path, folder: &Path) -> Result<[String; 4]> {
    for (header, portable) in INTRINSICS {
        put(&folder.join(header), format!("#include <simde/{portable}>\n"))?;
    }
    Ok([
        format!("-I{}", folder.display()),
        format!("-I{}", simde.display()),
        "-DSIMDE_ENABLE_NATIVE_ALIASES".to_owned(),
        // This selects SIMDe's portable 16-bit float, since wasm has no `_Float16`.
        "-DSIMDE_FLOAT16_API=1".to_owned(),
    ])
}
