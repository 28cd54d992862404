//! Fetching a package with the user's own client, which knows their mirrors and proxies.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use which::which;

use crate::toolchain::process::run;

/// Unpacks a wheel from PyPI into `into`.
pub fn pip(requirement: &str, into: &Path, scratch: &Path) -> Result<()> {
    let mut command = pip_client(scratch)?;
    command.args(["install", "--quiet", "--no-deps", "--only-binary", ":all:", "--target"]);
    // A user's settings for their own environments do not apply to a bare folder.
    command.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0").env("PIP_NO_COMPILE", "0");
    run(command.arg(into).arg(requirement)).map(drop)
}

fn pip_client(scratch: &Path) -> Result<Command> {
    let module = |python: &Path| {
        let mut command = Command::new(python);
        command.args(["-m", "pip"]);
        command
    };
    let python = which("python3").or_else(|_| which("python")).ok();
    if let Some(python) = &python
        && run(module(python).arg("--version")).is_ok()
    {
        return Ok(module(python));
    }
    if let Ok(uv) = which("uv") {
        let mut command = Command::new(uv);
        command.arg("pip");
        return Ok(command);
    }
    let python = python.context("it comes from PyPI: install Python 3 with pip, or uv")?;
    let venv = scratch.join("venv");
    run(Command::new(python).args(["-m", "venv"]).arg(&venv))
        .context("it comes from PyPI, and this Python has no pip: install pip, or uv")?;
    Ok(module(&venv.join("bin/python")))
}

/// Installs a package from conda-forge, and what it depends on, into the new folder `prefix`.
pub fn conda(spec: &str, prefix: &Path) -> Result<()> {
    let client = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which(name).ok());
    let mut command = Command::new(client.context("micromamba is not installed")?);
    command.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "-p"]);
    command.env("CONDA_REGISTER_ENVS", "false").env("MAMBA_REGISTER_ENVS", "false");
    run(command.arg(prefix).arg(spec)).map(drop)
}
