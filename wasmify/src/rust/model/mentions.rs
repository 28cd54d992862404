//! The names in a piece of code. They are read from its tokens, so that macros hide none.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::Visit;

use super::Def;

/// What follows one of these is declared, and not used.
const DECLARING: [&str; 6] = ["fn", "struct", "enum", "trait", "type", "mod"];
/// Attributes whose words are no paths.
const INERT: [&str; 6] = ["doc", "cfg", "allow", "repr", "sandbox", super::names::RUNTIME];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Path,
    AbsolutePath,
    Macro,
    /// A method, a field or an associated item, which only types could resolve.
    Member,
}

#[derive(Clone)]
pub struct Mention {
    pub path: Vec<String>,
    pub kind: Kind,
    pub at: usize,
    /// Whether arguments follow.
    pub called: bool,
}

impl Def {
    /// The mentions in one member of an `impl` block, or with `None` those in the rest of the item.
    pub fn mentions(self, member: Option<usize>) -> &'static [Mention] {
        let all = self.0.nodes[self.1].mentions.get_or_init(|| match self.item {
            syn::Item::Impl(block) => {
                let (generics, ty) = (&block.generics, &block.self_ty);
                let (bounds, of) = (&generics.where_clause, block.trait_.as_ref().map(|it| &it.1));
                let header = scan(quote::quote!(#generics, #of, #ty, #bounds), &Locals::default());
                let members = block.items.iter().map(|item| {
                    let mut locals = Locals::default();
                    locals.visit_impl_item(item);
                    scan(item.to_token_stream(), &locals)
                });
                std::iter::once(header).chain(members).collect()
            }
            syn::Item::Mod(_) | syn::Item::Use(_) | syn::Item::ExternCrate(_) => vec![Vec::new()],
            item => vec![of_item(item)],
        });
        &all[member.map_or(0, |index| index + 1)]
    }
}

pub fn of_item(item: &syn::Item) -> Vec<Mention> {
    let mut locals = Locals::default();
    locals.visit_item(item);
    scan(item.to_token_stream(), &locals)
}

/// Whether any token is one of these words.
pub fn has_word(tokens: TokenStream, words: &[&str]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => words.iter().any(|it| word == it),
        TokenTree::Group(group) => has_word(group.stream(), words),
        _ => false,
    })
}

/// Variables, which may have the name of an item that has nothing to do with them.
#[derive(Default)]
pub struct Locals(pub BTreeSet<String>);

impl Visit<'_> for Locals {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.0.extend(
            Some(pattern.ident.to_string()).filter(|it| !it.starts_with(char::is_uppercase)),
        );
    }
}

fn scan(tokens: TokenStream, locals: &Locals) -> Vec<Mention> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mark = |index: usize| match tokens.get(index) {
        Some(TokenTree::Punct(it)) => Some((it.as_char(), it.spacing() == Spacing::Joint)),
        _ => None,
    };
    let is = |index: usize, wanted: char| mark(index).is_some_and(|(it, _)| it == wanted);
    let colons = |index: usize| mark(index) == Some((':', true)) && is(index + 1, ':');
    let (mut found, mut index) = (Vec::new(), 0usize);
    while let Some(token) = tokens.get(index) {
        let (start, before) = (index, |by: usize| index.wrapping_sub(by));
        let (one, two, three) = (before(1), before(2), before(3));
        index += 1;
        let at = || token.span().byte_range().start;
        let word = match token {
            TokenTree::Group(group) => {
                let first = group.stream().into_iter().next().map(|it| it.to_string());
                if !(is(one, '#') && first.is_some_and(|it| INERT.contains(&&*it))) {
                    found.extend(scan(group.stream(), locals));
                }
                continue;
            }
            TokenTree::Literal(text) => {
                let mention =
                    |name| Mention { path: vec![name], kind: Kind::Path, at: at(), called: false };
                found.extend(captured(&text.to_string()).map(mention));
                continue;
            }
            TokenTree::Punct(_) => continue,
            TokenTree::Ident(word) => word.to_string(),
        };
        let mut path = vec![word];
        // A keyword may stand before a path that starts with `::`.
        let starts_path =
            !["use", "as", "dyn", "impl", "for", "in", "mut", "return"].contains(&&*path[0]);
        while starts_path
            && colons(index)
            && let Some(TokenTree::Ident(next)) = tokens.get(index + 2)
        {
            path.push(next.to_string());
            index += 3;
        }
        let called = colons(index)
            || matches!(tokens.get(index), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis);
        let declared = matches!(tokens.get(one), Some(TokenTree::Ident(it)) if DECLARING.iter().any(|word| it == word));
        let after_colons = start >= 2 && colons(two);
        let kind = if is(one, '.') && !is(two, '.')
            || after_colons && is(three, '>') && !is(three.wrapping_sub(1), '-')
        {
            Kind::Member
        } else if mark(index) == Some(('!', false)) {
            Kind::Macro
        } else if declared
            || is(one, '\'')
            || path.len() == 1
                && (is(index, ':') && !colons(index) || !called && locals.0.contains(&path[0]))
        {
            continue;
        } else if after_colons {
            Kind::AbsolutePath
        } else {
            Kind::Path
        };
        found.push(Mention { path, kind, at: at(), called });
    }
    found
}

/// The constants that a format string may capture.
fn captured(literal: &str) -> impl Iterator<Item = String> {
    let names = literal.split('{').skip(1).filter_map(|rest| Some(rest.split_once(['}', ':'])?.0));
    let is_constant = |name: &&str| {
        name.starts_with(char::is_uppercase)
            && name.chars().all(|it| it == '_' || it.is_alphanumeric())
    };
    names.filter(is_constant).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_fields_and_documentation_are_no_paths() {
        let source = r#"/// main
            fn f(run: A) { let n = ::b::C { field: run.go(), ..d() }; m!("{MAX:3}", n); }"#;
        let found = of_item(&syn::parse_str(source).unwrap()).into_iter();
        let paths: Vec<_> =
            found.filter(|it| it.kind != Kind::Member).map(|it| it.path.join("::")).collect();
        assert_eq!(paths, ["fn", "A", "let", "b::C", "d", "m", "MAX"]);
    }
}
