//! C names as Rust and WIT names.

use std::collections::BTreeSet;

use heck::{ToKebabCase, ToSnakeCase};
use proc_macro2::{Ident, Span};

/// Methods of a sandbox and its context, which a library's method would hide or be hidden by.
pub const RESERVED_METHODS: &[&str] = &[
    "alloc",
    "builder",
    "call_ptr",
    "callback",
    "copy_in",
    "copy_in_str",
    "copy_out",
    "errno",
    "fault",
    "get",
    "host",
    "new",
    "raw",
    "read_from",
    "reset",
    "set",
    "stderr",
    "view",
    "view_c_str",
    "view_mut",
    "view_str",
    "views_mut",
    "with_callback",
    "with_limits",
];

/// Hands out names that differ from each other.
#[derive(Clone, Default)]
pub struct Namer(BTreeSet<String>);

impl Namer {
    pub fn reserving(names: &[&str]) -> Self {
        Self(names.iter().map(|name| (*name).to_owned()).collect())
    }

    /// A Rust identifier: `name`, with underscores added while that is taken or a keyword.
    pub fn rust(&mut self, name: &str) -> Ident {
        let mut name = if name.starts_with(|c: char| c.is_ascii_digit()) {
            format!("_{name}")
        } else {
            name.to_owned()
        };
        if !is_identifier(&format!("{name}_x")) {
            name.retain(|c| c.is_ascii_alphanumeric() || c == '_');
            name.insert(0, '_');
        }
        while !is_identifier(&name) || !self.0.insert(name.clone()) {
            name.push('_');
        }
        Ident::new(&name, Span::call_site())
    }

    /// [`rust`](Self::rust), in snake case.
    pub fn snake(&mut self, name: &str) -> Ident {
        let name = name.to_snake_case();
        self.rust(if name.is_empty() { "arg" } else { &name })
    }

    /// A WIT identifier, without the `%` that a keyword needs.
    pub fn wit(&mut self, name: &str) -> String {
        let base = kebab(name);
        let numbered = (2..).map(|n| format!("{base}-n{n}"));
        let mut candidates = std::iter::once(base.clone()).chain(numbered);
        // WIT takes names that differ only in their hyphens to be the same.
        candidates.find(|name| self.0.insert(name.replace('-', ""))).unwrap_or_default()
    }
}

/// Whether `name` is a Rust identifier as it stands, in every edition.
pub fn is_identifier(name: &str) -> bool {
    name != "gen"
        && syn::parse_str::<Ident>(name).is_ok_and(|ident| ident == name && !name.starts_with("r#"))
}

/// Lower-case ASCII words, each of which starts with a letter.
fn kebab(name: &str) -> String {
    let mut kebab = String::new();
    for word in name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_kebab_case().split('-') {
        match (kebab.is_empty(), word.starts_with(|c: char| c.is_ascii_alphabetic())) {
            (true, false) => kebab.push('n'),
            (false, true) => kebab.push('-'),
            _ => {}
        }
        kebab.push_str(word);
    }
    kebab
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_names_avoid_keywords_and_each_other() {
        let mut namer = Namer::reserving(&["view"]);
        let names = ["type", "type_", "self", "gen", "view", "_", "9a", "a$b", "größe"];
        assert_eq!(
            names.map(|name| namer.rust(name).to_string()),
            ["type_", "type__", "self_", "gen_", "view_", "__", "_9a", "_ab", "größe"]
        );
    }

    #[test]
    fn wit_names_that_differ_only_in_case_stay_apart() {
        let mut namer = Namer::default();
        let names = ["fooBar", "foo_bar", "FOOBAR", "_", "utf_8", "_3d", "BZ2_bzCompress", "é"];
        assert_eq!(
            names.map(|name| namer.wit(name)),
            ["foo-bar", "foo-bar-n2", "foobar-n3", "n", "utf8", "n3d", "bz2-bz-compress", "n-n2"]
        );
    }
}
