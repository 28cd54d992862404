//! Gives a package the runtime, and the line in its build script that runs the tool.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use cargo_metadata::Package;
use toml_edit::{Array, InlineTable, Item};

use crate::backend::{Backend, without_native_code};
use crate::cargo::metadata;
use crate::files::paths::relative_path;
use crate::files::transaction::Transaction;
use crate::output::hook::FILE as HOOK;
use crate::project::manifest::Manifest;
use crate::rust::edit::with_first_statement;

const NAME: &str = "wasmify-runtime";

pub fn is_set_up(package: &Package) -> bool {
    let has_hook = metadata::build_script(package)
        .and_then(|it| fs::read_to_string(it).ok())
        .is_some_and(|it| it.contains(HOOK));
    has_hook && package.dependencies.iter().any(|it| it.name == NAME)
}

pub fn set_up(
    root: &Path,
    package: &Package,
    runtime: &Path,
    backend: Backend,
    transaction: &mut Transaction,
) -> Result<()> {
    let folder = metadata::root(package);
    let mut manifest = Manifest::read(package.manifest_path.as_std_path())?;
    let elsewhere = without_native_code();
    let (own, fallback) = (["dependencies", NAME], ["target", &elsewhere, "dependencies", NAME]);
    let entry = |features: Vec<String>| -> Result<_> {
        let path = ("path", relative_path(runtime, folder)?.into());
        let features = ("features", toml_edit::Value::from(Array::from_iter(features)));
        Ok(InlineTable::from_iter([path, features]).into())
    };
    let old = manifest.get(&own).and_then(|it| it.get("features")).and_then(Item::as_array);
    let theirs =
        old.into_iter().flatten().filter_map(|it| it.as_str()).filter(|it| {
            ![backend.feature(), "cranelift", "macros", "native", "serde"].contains(it)
        });
    let has_serde = package.dependencies.iter().any(|it| it.name == "serde");
    let ours = [backend.feature(), "macros"].into_iter().chain(has_serde.then_some("serde"));
    let features = ours.chain(theirs).map(str::to_owned).collect();
    manifest.set(&own, entry(features)?, "runs the sandboxes.")?;
    match backend {
        Backend::Native => manifest.set(
            &fallback,
            entry(vec!["cranelift".to_owned()])?,
            "Cranelift runs the sandboxes where there is no native code.",
        )?,
        Backend::Cranelift => manifest.remove(&fallback),
    }
    manifest.save(transaction)?;

    let path = metadata::build_script(package).map_or(folder.join("build.rs"), Path::to_owned);
    let old = fs::read_to_string(&path).unwrap_or_else(|_| "fn main() {\n}\n".to_owned());
    if manifest.get(&["package", "build"]).and_then(Item::as_bool) == Some(false) {
        bail!(
            "{} has `build = false`, and sandboxes need a build script; remove that line",
            package.manifest_path
        );
    } else if old.contains(HOOK) {
        return Ok(());
    }
    let line = format!(
        "include!({:?});",
        relative_path(&root.join(HOOK), path.parent().unwrap_or(folder))?
    );
    let new = with_first_statement(&old, &line).with_context(|| {
        format!("cannot find `fn main` in {}; start it with `{line}`", path.display())
    })?;
    transaction.write(&path, &new)
}
