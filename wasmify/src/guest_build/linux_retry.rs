//! Runs a build script that fails for WebAssembly once more, with the target described as Linux.
//!
//! Many scripts stop at a system that they do not know, though they use it only to choose a
//! library's name or a define. So every script that fails gets one more try, unless a compiler has
//! reported an error, which shows that the script accepted the target. The compilers stay the same.
//!
//! Cargo sets the variables that describe the target, so a shell script wraps the build script and
//! overrides them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// The variable that lists the packages whose scripts see Linux, each between spaces. Builds share
/// their compiled scripts, and the wrapper changes nothing for a package that is not listed.
pub const PACKAGES: &str = "WASMIFY_AS_LINUX";

const ORIGINAL: &str = "original-script";

/// `cc` and `cmake` look for their tools under the target's name, and then under `TARGET_`. For
/// this target `cc` insists on a sysroot, which the compiler ignores.
const WRAPPER: &str = r#"#!/bin/sh
case "$WASMIFY_AS_LINUX" in *" $CARGO_PKG_NAME "*)
    export TARGET=wasm32-unknown-linux-gnu CARGO_CFG_UNIX= WASM_MUSL_SYSROOT=.
    export CARGO_CFG_TARGET_OS=linux CARGO_CFG_TARGET_ENV=gnu CARGO_CFG_TARGET_FAMILY=unix
    export TARGET_CC="$CC_wasm32_wasip1" TARGET_CXX="$CXX_wasm32_wasip1"
    export TARGET_AR="$AR_wasm32_wasip1" TARGET_RANLIB="$RANLIB_wasm32_wasip1"
    export TARGET_CMAKE_TOOLCHAIN_FILE="$CMAKE_TOOLCHAIN_FILE_wasm32_wasip1"
esac
exec "${0%/*}/original-script"
"#;

pub struct FailedScript<'a> {
    pub package: &'a str,
    script: &'a Path,
}

impl FailedScript<'_> {
    /// Finds in cargo's log a build script that has failed with no error from a compiler.
    pub fn find(log: &str) -> Option<FailedScript<'_>> {
        let (_, rest) = log.split_once("failed to run custom build command for `")?;
        let (_, script) = rest.split_once("process didn't exit successfully: `")?;
        if rest.contains(": error: ") || rest.contains(": fatal error: ") {
            return None;
        }
        let script = Path::new(script.split_once("` (")?.0);
        Some(FailedScript { package: rest.split(' ').next()?, script })
    }

    /// Puts the wrapper in the script's place, under both of the names that cargo keeps for it.
    pub fn wrap(&self) -> Result<()> {
        let folder = self.script.parent().context("the build script has no folder")?;
        if fs::read(self.script)? == WRAPPER.as_bytes() {
            return Ok(());
        }
        fs::copy(self.script, folder.join(ORIGINAL))?;
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_none() && !path.ends_with(ORIGINAL) && path.is_file() {
                let next = folder.join("wrapper.new");
                fs::write(&next, WRAPPER)?;
                fs::set_permissions(&next, fs::Permissions::from_mode(0o755))?;
                fs::rename(next, path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_script_is_retried_unless_a_compiler_has_reported_an_error() {
        let retried = |message: &str| {
            let log = format!(
                "error: failed to run custom build command for `a-sys v1.0.0`\n\
                 process didn't exit successfully: `/my target/script` (exit status: 101)\n\
                 thread 'main' panicked at build.rs:2:5:\n{message}\n"
            );
            FailedScript::find(&log).map(|it| format!("{} {}", it.package, it.script.display()))
        };
        assert_eq!(retried("Unsupported OS").unwrap(), "a-sys /my target/script");
        assert!(retried("called `Option::unwrap()` on a `None` value").is_some());
        assert_eq!(retried("cargo:warning=a.c:1:2: error: unknown type name 'x'"), None);
        assert_eq!(retried("a.c:1:10: fatal error: 'netdb.h' file not found"), None);
        assert!(FailedScript::find("error: could not compile `a-sys` (build script)").is_none());
    }
}
