//! A recipe's source edits. Clang reads edited copies through a file system overlay, so the
//! source, which may be in cargo's registry, is never written to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use wasmify_wit::recipe::Edit;

use crate::cache::put;

/// The new text of each edited file, by its path under the source's root.
#[derive(Clone, Default)]
pub struct EditedFiles(BTreeMap<PathBuf, String>);

impl EditedFiles {
    pub fn with(mut self, root: &Path, edits: &[Edit]) -> Result<Self> {
        for edit in edits {
            match self.apply(root, edit) {
                Err(_) if edit.optional => {}
                outcome => outcome?,
            }
        }
        Ok(self)
    }

    fn apply(&mut self, root: &Path, Edit { file, find, replace, .. }: &Edit) -> Result<()> {
        let path: PathBuf =
            Path::new(file).components().filter(|part| *part != Component::CurDir).collect();
        ensure!(
            path.components().all(|part| matches!(part, Component::Normal(_))),
            "the recipe edits `{file}`; name a file inside the crate, relative to its root"
        );
        let text = match self.0.get(&path) {
            Some(text) => text.clone(),
            None => fs::read_to_string(root.join(&path)).with_context(|| {
                format!("the recipe edits `{file}`, which cannot be read in {}", root.display())
            })?,
        };
        // A recipe's edits are written with LF, and must also match a checkout that has CRLF.
        let text = text.replace("\r\n", "\n");
        match text.matches(find.as_str()).count() {
            1 => self.0.insert(path, text.replacen(find.as_str(), replace, 1)),
            n => bail!(
                "the recipe's edit of `{file}` must match exactly once, but {find:?} \
                     occurs {n} times"
            ),
        };
        Ok(())
    }

    /// Writes an overlay into `folder`, and gives the file that `-ivfsoverlay` takes. There is none
    /// if nothing is edited.
    pub fn write_overlay(&self, root: &Path, folder: &Path) -> Result<Option<PathBuf>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        // Clang matches paths as text, and a build script may reach the file by either one.
        let mut roots = vec![root.to_owned()];
        roots.extend(root.canonicalize().ok().filter(|real| real != root));
        let mut entries = Vec::new();
        for (index, (path, text)) in self.0.iter().enumerate() {
            let copy = folder.join(format!("edited-{index}"));
            put(&copy, text)?;
            for root in &roots {
                entries.push(json!({
                    "type": "file",
                    "name": root.join(path).to_string_lossy(),
                    "external-contents": copy.to_string_lossy(),
                }));
            }
        }
        let map = json!({ "version": 0, "use-external-names": false, "roots": entries });
        let file = folder.join("overlay.json");
        put(&file, map.to_string()).map(|_| Some(file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(edits: &[(&str, &str, &str)]) -> Result<String> {
        let root = tempfile::tempdir()?;
        fs::write(root.path().join("a.c"), "int a;\r\nint b;\r\n")?;
        let edits = edits.iter().map(|&(file, find, replace)| Edit {
            file: file.into(),
            find: find.into(),
            replace: replace.into(),
            optional: replace == "optional",
        });
        let edited = EditedFiles::default().with(root.path(), &edits.collect::<Vec<_>>())?;
        assert_eq!(fs::read_to_string(root.path().join("a.c"))?, "int a;\r\nint b;\r\n");
        Ok(edited.0.into_values().collect())
    }

    #[test]
    fn edits_of_one_file_add_up() {
        let edits = [("a.c", "a;\nint", "a;\nlong"), ("./a.c", "int a", "char a")];
        assert_eq!(edit(&edits).unwrap(), "char a;\nlong b;\n");
    }

    #[test]
    fn an_optional_edit_that_does_not_match_is_left_out() {
        let edits = [("a.c", "b", "c"), ("a.c", "float", "optional"), ("b.c", "int", "optional")];
        assert_eq!(edit(&edits).unwrap(), "int a;\nint c;\n");
    }

    #[test]
    fn a_bad_edit_names_its_cause() {
        for (file, find, cause) in [
            ("a.c", "float", "occurs 0 times"),
            ("a.c", "int", "occurs 2 times"),
            ("b.c", "int", "cannot be read"),
            ("../a.c", "int", "inside the crate"),
        ] {
            let error = edit(&[(file, find, "")]).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains(file), "{error}");
        }
    }
}
