//! A TOML file of the user's, edited so that its comments and layout stay.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use crate::files::transaction::Transaction;

/// The start of the comment above a table that wasmify has added. Such a table is removed with its
/// last entry.
const MARK: &str = "# wasmify: ";

pub struct Manifest {
    path: PathBuf,
    original: String,
    document: DocumentMut,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Manifest> {
        let cannot = || format!("cannot read {}", path.display());
        Manifest::parse(path, fs::read_to_string(path).with_context(cannot)?).with_context(cannot)
    }

    fn parse(path: &Path, original: String) -> Result<Manifest> {
        let mut text = original.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(Manifest { path: path.to_owned(), document: text.parse()?, original })
    }

    pub fn get(&self, keys: &[impl AsRef<str>]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key.as_ref()))
    }

    /// The entries of a table, if there is one.
    pub fn entries(&self, keys: &[impl AsRef<str>]) -> Vec<(&str, &Item)> {
        self.get(keys).and_then(Item::as_table_like).map_or(Vec::new(), |it| it.iter().collect())
    }

    /// Sets a value, and keeps the comments around the one that it replaces. If its table has to be
    /// made, `purpose` becomes a comment above that.
    pub fn set(&mut self, keys: &[impl AsRef<str>], mut value: Value, purpose: &str) -> Result<()> {
        let (last, parents) = keys.split_last().context("a value needs a key")?;
        // A table that has only tables in it has no header to put a value under.
        let parent = self.get(parents).and_then(Item::as_table);
        let headless = parent.is_some_and(|it| it.is_implicit() && it.get_values().is_empty());
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for (depth, key) in parents.iter().map(AsRef::as_ref).enumerate() {
            if !table.contains_key(key) {
                let mut new = Table::new();
                new.set_implicit(true);
                if depth + 1 == parents.len() {
                    new.decor_mut().set_prefix(format!("\n{MARK}{purpose}\n"));
                }
                table.insert(key, Item::Table(new));
            }
            let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
            table = inner.with_context(|| format!("`{key}` in {:?} is no table", self.path))?;
        }
        match table.get_mut(last.as_ref()).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => {
                let item = match value {
                    Value::InlineTable(entry) if headless => Item::Table(entry.into_table()),
                    value => Item::Value(value),
                };
                table.insert(last.as_ref(), item);
            }
        }
        Ok(())
    }

    /// Removes an entry, and the tables that [`set`](Self::set) made for it alone.
    pub fn remove(&mut self, keys: &[impl AsRef<str>]) {
        remove(self.document.as_table_mut(), keys);
    }

    /// Whether wasmify has added this table.
    pub fn is_ours(&self, keys: &[impl AsRef<str>]) -> bool {
        self.get(keys).and_then(Item::as_table).is_some_and(is_marked)
    }

    pub fn save(&self, transaction: &mut Transaction) -> Result<()> {
        transaction.write(&self.path, &self.text())
    }

    pub fn text(&self) -> String {
        let mut text = self.document.to_string();
        if !self.original.is_empty() && !self.original.ends_with('\n') {
            text.pop();
        }
        if self.original.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if self.original.starts_with('\u{feff}') { format!("\u{feff}{text}") } else { text }
    }
}

fn remove(table: &mut dyn TableLike, keys: &[impl AsRef<str>]) {
    let Some((first, rest)) = keys.split_first() else { return };
    let Some(item) = table.get_mut(first.as_ref()) else { return };
    if !rest.is_empty() {
        item.as_table_like_mut().into_iter().for_each(|inner| remove(inner, rest));
    }
    let is_ours = |table: &Table| table.is_implicit() || is_marked(table);
    if rest.is_empty() || item.as_table().is_some_and(|table| table.is_empty() && is_ours(table)) {
        table.remove(first.as_ref());
    }
}

fn is_marked(table: &Table) -> bool {
    let comment = table.decor().prefix().and_then(|prefix| prefix.as_str());
    comment.is_some_and(|comment| comment.trim().starts_with(MARK))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_what_was_set_gives_the_same_bytes() {
        let keys = ["patch", "crates-io", "a"];
        for original in [
            "[package] # one\nname = 'x'\n\n# the end\n",
            "\u{feff}[package]\r\nname = 'x' # two",
            "[patch.crates-io]\n\n[package]\nname = 'x'\n",
            "[patch.crates-io.b] # three\npath = 'b'\n",
            "patch.crates-io.b = { path = 'b' }\n",
        ] {
            let open = |text: &str| Manifest::parse(Path::new(""), text.to_owned()).unwrap();
            let mut manifest = open(original);
            manifest.set(&keys, "{ n = 1 }".parse().unwrap(), "why").unwrap();
            let mut manifest = open(&manifest.text());
            assert_eq!(manifest.get(&keys).unwrap()["n"].as_integer(), Some(1));
            manifest.remove(&keys);
            assert_eq!(manifest.text(), original);
        }
    }
}
