//! Gives a build script that refuses WebAssembly a second try, in which the target reads as Linux.
//!
//! Such a script usually only chooses a library's name or a define by the system. Cargo sets the
//! variables that it reads, so a shell script takes its place and overrides them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// The variable that lists the packages whose scripts are told so, between spaces. Builds share
/// their compiled scripts, and for one that does not set this the stand-in changes nothing.
pub const PACKAGES: &str = "WASMIFY_AS_LINUX";

const ORIGINAL: &str = "original-script";

/// `cc` and `cmake` look for their tools under the target's name, and then under `TARGET_`. For
/// this target `cc` insists on a sysroot, which the compiler ignores.
const STAND_IN: &str = r#"#!/bin/sh
case "$WASMIFY_AS_LINUX" in *" $CARGO_PKG_NAME "*)
    export TARGET=wasm32-unknown-linux-gnu CARGO_CFG_UNIX= WASM_MUSL_SYSROOT=.
    export CARGO_CFG_TARGET_OS=linux CARGO_CFG_TARGET_ENV=gnu CARGO_CFG_TARGET_FAMILY=unix
    export TARGET_CC="$CC_wasm32_wasip1" TARGET_CXX="$CXX_wasm32_wasip1"
    export TARGET_AR="$AR_wasm32_wasip1" TARGET_RANLIB="$RANLIB_wasm32_wasip1"
    export TARGET_CMAKE_TOOLCHAIN_FILE="$CMAKE_TOOLCHAIN_FILE_wasm32_wasip1"
esac
exec "${0%/*}/original-script"
"#;

/// What a script says, in lower case, about a system that it does not know.
const COMPLAINTS: [&str; 7] = [
    "not implemented",
    "not supported",
    "platform",
    "target",
    "unreachable",
    "unsupported",
    "wasi",
];

pub struct Refusal<'a> {
    pub package: &'a str,
    script: &'a Path,
}

impl Refusal<'_> {
    /// Finds a script that has panicked over the target in cargo's log.
    pub fn find(log: &str) -> Option<Refusal<'_>> {
        let (_, rest) = log.split_once("failed to run custom build command for `")?;
        let (_, script) = rest.split_once("process didn't exit successfully: `")?;
        let (_, panic) = rest.split_once(" panicked at ")?;
        // Paths and command lines have the target's name in them too.
        let words = panic.lines().nth(1)?.split(' ').filter(|word| !word.contains('/'));
        let message = words.collect::<Vec<_>>().join(" ").to_lowercase();
        let complains = COMPLAINTS.iter().any(|complaint| message.contains(complaint));
        (complains && !message.contains("pkg") && !rest.contains(": error: ")).then_some(Refusal {
            package: rest.split(' ').next()?,
            script: Path::new(script.split_once("` (")?.0),
        })
    }

    /// Puts the stand-in in the script's place, under both of the names that cargo keeps for it.
    pub fn stand_in(&self) -> Result<()> {
        let folder = self.script.parent().context("the build script has no folder")?;
        if fs::read(self.script)? == STAND_IN.as_bytes() {
            return Ok(());
        }
        fs::copy(self.script, folder.join(ORIGINAL))?;
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_none() && !path.ends_with(ORIGINAL) && path.is_file() {
                let next = folder.join("stand-in.new");
                fs::write(&next, STAND_IN)?;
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
    fn only_a_complaint_about_the_target_is_a_refusal() {
        let refuses = |message: &str| {
            let log = format!(
                "error: failed to run custom build command for `a-sys v1.0.0`\n\
                 process didn't exit successfully: `/my target/script` (exit status: 101)\n\
                 thread 'main' panicked at build.rs:2:5:\n{message}\n"
            );
            Refusal::find(&log).map(|it| format!("{} {}", it.package, it.script.display()))
        };
        assert_eq!(refuses("Unsupported OS").unwrap(), "a-sys /my target/script");
        assert_eq!(refuses("cannot copy /guest/target/wasm32-wasip1/a.h"), None);
        assert_eq!(refuses("pkg-config has no settings for this target"), None);
    }
}
