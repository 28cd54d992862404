//! For native libraries whose own build scripts need more than a C compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder of the crate `name`, which the package that is being built depends on.
pub fn folder(name: &str) -> PathBuf {
    let cargo = std::env::var_os("CARGO").expect("cargo runs build scripts");
    let output = Command::new(cargo).args(["metadata", "--format-version=1"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == name).expect(name);
    Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap().to_owned()
}
