//! Runs other programs.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

/// Runs a command to its end and returns its stdout. If it fails, the error has the last lines that
/// it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).to_owned();
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run `{}`", program.display()))?;
    if !output.status.success() {
        let printed = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        let printed = String::from_utf8_lossy(printed);
        let lines: Vec<_> = printed.trim_end().lines().collect();
        let last = lines[lines.len().saturating_sub(20)..].join("\n");
        bail!("`{}` failed ({}):\n{last}", program.display(), output.status);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// What cargo needs to find its programs and reach a registry. A trailing `*` matches any end.
const INHERITED: &[&str] = &[
    "CARGO_BUILD_JOBS",
    "CARGO_HOME",
    "CARGO_HTTP_*",
    "CARGO_NET_*",
    "CARGO_REGISTRIES_*",
    "CARGO_REGISTRY_*",
    "CARGO_SOURCE_*",
    "CURL_CA_BUNDLE",
    "DBUS_SESSION_BUS_ADDRESS",
    "DEVELOPER_DIR",
    "DYLD_*",
    "GIT_ASKPASS",
    "GIT_CONFIG*",
    "GIT_SSH*",
    "GIT_SSL_*",
    "HOME",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NIX_*",
    "PATH",
    "PYENV_*",
    "RUSTUP_*",
    "SDKROOT",
    "SSH_AUTH_SOCK",
    "SSL_CERT_*",
    "TERM",
    "TMPDIR",
    "USER",
    "XDG_*",
];

/// A command that inherits only the variables in [`INHERITED`]. Build scripts read variables of any
/// name to find a library on the build machine or to change flags, so a list of variables to remove
/// could never be complete.
pub fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    let kept = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited));
    command.env_clear().envs(kept);
    command
}

fn is_inherited(name: &str) -> bool {
    name.to_ascii_uppercase().ends_with("_PROXY")
        || INHERITED.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == *pattern,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cargo_needs_is_inherited() {
        for name in ["PATH", "https_proxy", "CARGO_REGISTRIES_OURS_INDEX", "RUSTUP_HOME"] {
            assert!(is_inherited(name), "{name}");
        }
        for name in [
            "CFLAGS",
            "CPATH",
            "RUSTFLAGS",
            "RUSTC_WRAPPER",
            "CARGO_TARGET_DIR",
            "CARGO_PROFILE_RELEASE_LTO",
            "OPENSSL_DIR",
            "PKG_CONFIG_PATH",
        ] {
            assert!(!is_inherited(name), "{name}");
        }
    }

    #[test]
    fn a_failure_carries_the_programs_words() {
        let error = run(Command::new("sh").args(["-c", "echo no space >&2; exit 3"])).unwrap_err();
        assert!(error.to_string().ends_with("no space"), "{error}");
    }
}
