//! Cuts expanded source into items.
//!
//! Expanded function bodies hold syntax that only rustc accepts, so items are told apart by their
//! tokens and syn sees them one at a time.

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use syn::parse::Parse;

/// The tokens of one item.
pub struct Item {
    tokens: Vec<TokenTree>,
    /// Where the attributes and the visibility end.
    start: usize,
}

pub fn split(stream: TokenStream) -> Vec<Item> {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut rest = &tokens[..];
    let mut items = Vec::new();
    while !rest.is_empty() {
        if is_punct(rest.first(), '#') && is_punct(rest.get(1), '!') {
            rest = rest.get(3..).unwrap_or_default();
            continue;
        }
        let start = preamble(rest);
        let has_body =
            !matches!(keyword(&rest[start..]).0.as_str(), "const" | "static" | "type" | "use");
        let ends = |token| {
            is_punct(Some(token), ';') || has_body && is_group(Some(token), Delimiter::Brace)
        };
        let len = rest[start..].iter().position(ends).map_or(rest.len(), |at| start + at + 1);
        items.push(Item { tokens: rest[..len].to_vec(), start });
        rest = &rest[len..];
    }
    items
}

impl Item {
    /// `fn`, `struct`, `mod` and so on, `extern` for a block and `crate` for `extern crate`.
    pub fn keyword(&self) -> String {
        keyword(self.head()).0
    }

    pub fn name(&self) -> Option<String> {
        let after = self.head().get(keyword(self.head()).1 + 1..)?;
        let name = after.iter().find(|token| !is_word(token, "mut"))?;
        matches!(name, TokenTree::Ident(_))
            .then(|| name.to_string().trim_start_matches("r#").into())
    }

    /// Whether the word occurs outside all brackets.
    pub fn has_word(&self, word: &str) -> bool {
        self.head().iter().any(|token| is_word(token, word))
    }

    pub fn visibility(&self) -> syn::Visibility {
        let preamble = &self.tokens[..self.start];
        let from = preamble.iter().position(|token| is_word(token, "pub")).unwrap_or(self.start);
        syn::parse2(preamble[from..].iter().cloned().collect())
            .unwrap_or(syn::Visibility::Inherited)
    }

    /// What the closing braces hold.
    pub fn body(&self) -> TokenStream {
        match self.tokens.last() {
            Some(TokenTree::Group(group)) => group.stream(),
            _ => TokenStream::new(),
        }
    }

    pub fn parse<T: Parse>(&self) -> Option<T> {
        // syn has no node for the `safe` and `unsafe` of an item in an extern block.
        let qualified = self.head().first().is_some_and(|first| {
            is_word(first, "safe") || is_word(first, "unsafe") && self.keyword() == "static"
        });
        let tokens =
            self.tokens.iter().enumerate().filter(|(at, _)| !qualified || *at != self.start);
        syn::parse2(tokens.map(|(_, token)| token.clone()).collect()).ok()
    }

    /// Parses the item as if its braces were empty.
    pub fn parse_without_body<T: Parse>(&self) -> Option<T> {
        let (_, head) = self.tokens.split_last()?;
        syn::parse2(quote::quote!(#(#head)* {})).ok()
    }

    fn head(&self) -> &[TokenTree] {
        &self.tokens[self.start..]
    }
}

fn preamble(tokens: &[TokenTree]) -> usize {
    let mut at = 0;
    while is_punct(tokens.get(at), '#') && is_group(tokens.get(at + 1), Delimiter::Bracket) {
        at += 2;
    }
    if tokens.get(at).is_some_and(|token| is_word(token, "pub")) {
        at += 1 + usize::from(is_group(tokens.get(at + 1), Delimiter::Parenthesis));
    }
    at
}

/// The word that decides an item's kind, and its position.
fn keyword(head: &[TokenTree]) -> (String, usize) {
    let word = |at: usize| match head.get(at) {
        Some(TokenTree::Ident(ident)) => ident.to_string(),
        _ => String::new(),
    };
    let mut at = 0;
    loop {
        match word(at).as_str() {
            "unsafe" | "safe" | "async" | "default" => at += 1,
            "const" if matches!(word(at + 1).as_str(), "fn" | "unsafe" | "extern") => at += 1,
            "extern" => {
                let next =
                    at + 1 + usize::from(matches!(head.get(at + 1), Some(TokenTree::Literal(_))));
                if word(next).is_empty() {
                    return (word(at), at);
                }
                at = next;
            }
            _ => return (word(at), at),
        }
    }
}

/// Makes raw identifiers of the names that became keywords after the 2015 edition.
pub fn escape_later_keywords(stream: TokenStream) -> TokenStream {
    let mut tokens = stream.into_iter().peekable();
    let mut escaped = TokenStream::new();
    while let Some(token) = tokens.next() {
        let before_path = match tokens.peek() {
            Some(TokenTree::Ident(_)) => true,
            Some(TokenTree::Punct(next)) => {
                next.as_char() == ':' && next.spacing() == Spacing::Joint
            }
            _ => false,
        };
        escaped.extend([match token {
            TokenTree::Group(group) => {
                proc_macro2::Group::new(group.delimiter(), escape_later_keywords(group.stream()))
                    .into()
            }
            TokenTree::Ident(name)
                if name == "async"
                    || name == "await"
                    || name == "try"
                    || name == "dyn" && !before_path =>
            {
                Ident::new_raw(&name.to_string(), name.span()).into()
            }
            other => other,
        }]);
    }
    escaped
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punct(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark)
}

fn is_group(token: Option<&TokenTree>, delimiter: Delimiter) -> bool {
    matches!(token, Some(TokenTree::Group(group)) if group.delimiter() == delimiter)
}
