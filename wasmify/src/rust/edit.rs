//! Changes to source text that leave every line that stays on its own line number.

use std::collections::BTreeMap;
use std::ops::Range;

use quote::ToTokens;

use super::model::{Crate, Def, Import, range_of};

/// In the text of a replacement, this stands for what is replaced.
pub const ORIGINAL: &str = "__wasmify_original";

#[derive(Clone)]
pub struct Edit {
    pub range: Range<usize>,
    /// `None` removes an item.
    pub text: Option<String>,
    /// The offset in the original at which an error in the new text is reported.
    pub anchor: usize,
}

/// The edits of one crate, by file. One inside another has no effect.
#[derive(Clone, Default)]
pub struct Edits(pub BTreeMap<usize, Vec<Edit>>);

/// An edited file.
pub struct Edited {
    pub text: String,
    /// Where each piece starts, and its offset in the original. The flag marks new text.
    pieces: Vec<(usize, usize, bool)>,
}

impl Edits {
    pub fn add(&mut self, file: usize, edit: Edit) {
        self.0.entry(file).or_default().push(edit);
    }

    pub fn remove(&mut self, file: usize, range: Range<usize>) {
        self.add(file, Edit { anchor: range.start, range, text: None });
    }

    pub fn replace(
        &mut self,
        file: usize,
        range: Range<usize>,
        text: impl ToTokens,
        anchor: usize,
    ) {
        let text = Some(format!(" {} ", text.to_token_stream()));
        self.add(file, Edit { range, text, anchor });
    }

    pub fn insert(&mut self, file: usize, at: usize, text: impl ToTokens, anchor: usize) {
        self.replace(file, at..at, text, anchor);
    }

    /// Removes each attribute that `unwanted` picks.
    pub fn strip(
        &mut self,
        file: usize,
        attrs: &[syn::Attribute],
        unwanted: impl Fn(&syn::Attribute) -> bool,
    ) {
        attrs
            .iter()
            .filter(|attr| unwanted(attr))
            .for_each(|attr| self.remove(file, range_of(attr)));
    }

    /// Leaves a `use` or an `extern crate` with the leaves that `keep` picks, by their position in
    /// the module. Each gets its own offset in the item as its anchor.
    pub fn retain_imports(
        &mut self,
        def: Def,
        with_attrs: bool,
        keep: impl Fn(usize, &Import) -> bool,
    ) {
        let scope = def.scope();
        let leaves = scope.imports.iter().enumerate().filter(|(_, it)| it.node == def.1);
        let kept: Vec<_> = leaves.enumerate().filter(|(_, (index, it))| keep(*index, it)).collect();
        if kept.is_empty() {
            return self.remove(def.file(), def.range.clone());
        }
        let syn::Item::Use(item) = def.item else { return };
        self.remove(def.file(), def.range.clone());
        for (position, (_, import)) in kept {
            let root = if import.absolute { "::" } else { "" };
            let end = match &import.name {
                None => "::*".to_owned(),
                Some(name) if import.path.last() == Some(name) => String::new(),
                Some(name) => format!(" as {name}"),
            };
            let tree = format!("{root}{}{end}", import.path.join("::"));
            let tree: proc_macro2::TokenStream = tree.parse().unwrap_or_default();
            let (attrs, visibility) = (item.attrs.iter().filter(|_| with_attrs), &item.vis);
            let leaf = quote::quote!(#(#attrs)* #visibility use #tree;);
            self.insert(def.file(), def.range.start, leaf, def.range.start + position);
        }
    }

    pub fn apply(&self, krate: &Crate, file: usize) -> Edited {
        apply(&krate.files[file].text, self.0.get(&file).map_or(&[], Vec::as_slice))
    }
}

pub fn apply(original: &str, edits: &[Edit]) -> Edited {
    let mut edits: Vec<_> = edits.iter().collect();
    edits.sort_by_key(|it| (it.range.start, !it.range.is_empty(), std::cmp::Reverse(it.range.end)));
    let (mut edited, mut done) = (Edited { text: String::new(), pieces: Vec::new() }, 0);
    // Removed text is replaced by spaces, to keep the columns, but only if other text follows on
    // its line. Otherwise the result would change whenever the removed text does.
    let mut owed = 0;
    let mut push = |text: &str, origin: usize, is_generated: bool, owed: &mut usize| {
        if !text.is_empty() {
            let spaces = if text.starts_with(['\r', '\n']) { 0 } else { *owed };
            edited.text.extend(std::iter::repeat_n(' ', spaces));
            edited.pieces.push((edited.text.len(), origin, is_generated));
            edited.text += text;
            *owed = 0;
        }
    };
    for edit in edits {
        if edit.range.start < done {
            continue;
        }
        push(&original[done..edit.range.start], done, false, &mut owed);
        let old = &original[edit.range.clone()];
        let new = edit.text.as_deref().unwrap_or_default().replace(ORIGINAL, old);
        push(&new, edit.anchor, true, &mut owed);
        let lines = old.matches('\n').count().saturating_sub(new.matches('\n').count());
        push(&"\n".repeat(lines), edit.anchor, true, &mut owed);
        if edit.text.is_none() {
            owed += old.rsplit('\n').next().unwrap_or_default().chars().count();
        }
        done = edit.range.end;
    }
    push(&original[done..], done, false, &mut owed);
    edited
}

impl Edited {
    /// The offset in the original that `offset` in the edited text comes from, and whether the text
    /// there is generated.
    pub fn origin(&self, offset: usize) -> (usize, bool) {
        match self.pieces.iter().rfind(|piece| piece.0 <= offset) {
            Some(&(_, anchor, true)) => (anchor, true),
            Some(&(start, origin, false)) => (origin + offset - start, false),
            None => (0, false),
        }
    }
}

/// A program with one more line at the start of its `main`.
pub fn with_first_statement(old: &str, line: &str) -> Option<String> {
    let at = syn::parse_str::<syn::File>(old).ok()?.items.iter().find_map(|item| match item {
        syn::Item::Fn(main) if main.sig.ident == "main" => {
            Some(main.block.brace_token.span.open().byte_range().end)
        }
        _ => None,
    })?;
    let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let rest = if old[at..].starts_with(end) { "" } else { end };
    Some(format!("{}{end}    {line}{rest}{}", &old[..at], &old[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stays_keeps_its_line_and_its_column() {
        let edit =
            |range, text: Option<&str>| Edit { range, text: text.map(str::to_owned), anchor: 1 };
        let edits = [
            edit(0..5, None),
            edit(1..2, Some("inside")),
            edit(8..9, Some("(__wasmify_original)")),
        ];
        let edited = apply("ab\ncd e\nf", &edits);
        assert_eq!(edited.text, "\n   e\n(f)");
        assert_eq!([4, 7].map(|offset| edited.origin(offset)), [(6, false), (1, true)]);
    }
}
