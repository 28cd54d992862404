//! Dependencies as cargo's metadata declares them, in the terms of a manifest that the tool writes.

use cargo_metadata::{Dependency, DependencyKind};
use toml::{Table, Value};

/// The name that a manifest lists the dependency under.
pub fn key(dependency: &Dependency) -> &String {
    dependency.rename.as_ref().unwrap_or(&dependency.name)
}

/// `git`, and then `branch`, `tag` or `rev` if it has one. `None` if it is not from git.
pub fn git_keys(dependency: &Dependency) -> Option<impl Iterator<Item = (&str, &str)>> {
    let git = dependency.source.as_ref()?.repr.strip_prefix("git+")?;
    let (url, query) = git.split_once('?').unwrap_or((git, ""));
    Some([("git", url)].into_iter().chain(query.split_once('=')))
}

/// The table of a manifest for a dependency's kind and platform. A dev-dependency goes with the
/// normal ones.
pub fn table_for<'a>(manifest: &'a mut Table, dependency: &Dependency) -> &'a mut Table {
    let owner = match &dependency.target {
        Some(platform) => table(table(manifest, "target"), &platform.to_string()),
        None => manifest,
    };
    let is_for_script = dependency.kind == DependencyKind::Build;
    table(owner, if is_for_script { "build-dependencies" } else { "dependencies" })
}

/// Sets a key of a manifest's table, if there is a value for it.
pub fn set_optional(table: &mut Table, key: &str, value: Option<impl Into<Value>>) {
    table.extend(value.map(|value| (key.to_owned(), value.into())));
}

pub fn table<'a>(owner: &'a mut Table, key: &str) -> &'a mut Table {
    match owner.entry(key).or_insert_with(|| Table::new().into()) {
        Value::Table(table) => table,
        _ => unreachable!("only tables are put under such keys"),
    }
}
