//! A TOML file, and errors that point into it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use wasmify_wit::spelling;

/// The largest file that is read. Parsing takes 25 times its size in memory.
const MAX_MIB: u64 = 1;

#[derive(Clone, Debug, Default)]
pub struct Document {
    name: String,
    text: String,
}

impl Document {
    pub fn new(name: &str, text: &str) -> Document {
        Document { name: name.to_owned(), text: text.trim_start_matches('\u{feff}').to_owned() }
    }

    pub fn read(path: &Path) -> Result<Document> {
        let name = path.display().to_string();
        let (mut bytes, limit) = (Vec::new(), MAX_MIB << 20);
        let read = File::open(path).and_then(|it| it.take(limit + 1).read_to_end(&mut bytes));
        ensure!(
            read.with_context(|| format!("cannot read {name}"))? as u64 <= limit,
            "{name} is larger than {MAX_MIB} MiB, the most that wasmify reads; see whether it is the \
             right file, and move long edits of a recipe into the library's source"
        );
        let text = str::from_utf8(&bytes).with_context(|| {
            format!("{name} is not UTF-8, which TOML requires; save it as such")
        })?;
        Ok(Document::new(&name, text))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| self.explain(&error))
    }

    /// An error that gives the file, line and column, and shows the line.
    pub fn problem(&self, span: Range<usize>, message: &str) -> Error {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let (line, column) = (before.matches('\n').count() + 1, left.chars().count() + 1);
        let indent: String = left.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
        anyhow!("{}:{line}:{column}: {message}\n    {left}{right}\n    {indent}^", self.name)
    }

    /// The file and the line of the innermost key under `table` that a problem is about. A problem
    /// starts with a path of keys, and may go on to quote the names of keys inside those.
    pub fn place(&self, table: &[&str], problem: &str) -> Option<String> {
        let parsed = toml_edit::Document::parse(&*self.text).ok()?;
        let (path, rest) = problem.split_once(": ")?;
        let (mut item, mut span) = (parsed.as_item(), None);
        for key in table.iter().copied().chain(path.split('.')) {
            let (key, inner) = item.as_table_like()?.get_key_value(key)?;
            (item, span) = (inner, key.span());
        }
        let words =
            rest.split(';').next()?.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        for word in words.map(|it| if it == "result" { "returns" } else { it }) {
            let tables = [Some(item), item.get("args"), item.get("fields")];
            if let Some((key, inner)) =
                tables.into_iter().find_map(|it| it?.as_table_like()?.get_key_value(word))
            {
                (item, span) = (inner, key.span());
            }
        }
        Some(format!("{}:{}", self.name, self.text[..span?.start].matches('\n').count() + 1))
    }

    fn explain(&self, error: &toml::de::Error) -> Error {
        let mut message = error.message().trim_end().to_owned();
        // Serde quotes the unknown name first, and then each one that it would have taken.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        if let Some(nearest) = quoted.next().and_then(|typed| spelling::nearest(typed, quoted)) {
            if message.starts_with("unknown field") {
                message += &format!("; the nearest valid key is `{nearest}`");
            } else if message.starts_with("unknown variant") {
                message += &format!("; the nearest valid value is `{nearest}`");
            }
        }
        self.problem(error.span().unwrap_or_default(), &message)
    }
}
