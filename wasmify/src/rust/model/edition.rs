//! Rewrites what only the 2015 edition allows into text that means the same there, and that parses.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Later editions have made keywords of these.
const NAMES: [&str; 4] = ["async", "await", "dyn", "try"];

pub fn modernised(text: &str) -> String {
    let mut insertions = Vec::new();
    find(text.parse().unwrap_or_default(), &mut insertions);
    let mut text = text.to_owned();
    insertions.into_iter().rev().for_each(|(at, new)| text.insert_str(at, new));
    text
}

fn find(tokens: TokenStream, insertions: &mut Vec<(usize, &'static str)>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let spelt = |index: usize| {
        tokens
            .get(index)
            .filter(|it| !matches!(it, TokenTree::Group(_)))
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    for (index, token) in tokens.iter().enumerate() {
        let (at, word, back) =
            (token.span().byte_range().start, spelt(index), |by| spelt(index.wrapping_sub(by)));
        let has_arguments = matches!(tokens.get(index + 1), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis);
        let starts_type = matches!(tokens.get(index + 1), Some(TokenTree::Ident(it)) if it != "as" && it != "in")
            || spelt(index + 1) == "'";
        match token {
            TokenTree::Group(group) => find(group.stream(), insertions),
            _ if NAMES.contains(&&*word) && !(word == "dyn" && starts_type) => {
                insertions.push((at, "r#"))
            }
            // Where a type is expected, a closure's trait stands for its trait object.
            _ if ["Fn", "FnMut", "FnOnce"].contains(&&*word) && has_arguments => {
                let is_type = ["<", "&", "mut", "const", "=", ",", ""].contains(&&*back(1))
                    || back(2) == "'" && back(3) == "&";
                insertions.extend(is_type.then_some((at, "dyn ")));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_names_and_bare_closure_traits_come_to_parse() {
        let old = "fn async<'a, F: Fn(u8)>(dyn: &'a Fn(), b: Box<FnMut() + Send>, c: &dyn Fn()) { try!(dyn()) }";
        let new = modernised(old);
        assert_eq!(
            new,
            "fn r#async<'a, F: Fn(u8)>(r#dyn: &'a dyn Fn(), b: Box<dyn FnMut() + Send>, c: &dyn Fn()) { r#try!(r#dyn()) }"
        );
        assert!(syn::parse_file(old).is_err() && syn::parse_file(&new).is_ok());
    }
}
