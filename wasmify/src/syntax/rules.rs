//! Expands one call of a `macro_rules!`.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::quote;
use syn::Expr;
use syn::ext::IdentExt;
use syn::parse::discouraged::{AnyDelimiter, Speculative};
use syn::parse::{ParseStream, Parser};

/// A part of a rule's pattern or of its body.
enum Part {
    Token(TokenTree),
    Group(Delimiter, Vec<Part>),
    /// `$name`, in a pattern with its kind.
    Variable(Ident, String),
    /// `$(…)`, with its separator and its operator.
    Repeated(Vec<Part>, Vec<TokenTree>, char),
}

#[derive(Clone)]
enum Bound {
    One(TokenStream),
    Many(Vec<Bound>),
}

type Bindings = BTreeMap<String, Bound>;

/// What a macro with these rules makes of its input. `None` if no rule is found to fit.
pub fn expand(rules: &TokenStream, input: &TokenStream) -> Option<TokenStream> {
    pairs(rules).into_iter().find_map(|(pattern, body)| {
        let bindings = (|input: ParseStream| bind(&pattern, input)).parse2(input.clone()).ok()?;
        Some(write(&body, &bindings))
    })?
}

/// Whether the body of a rule has this word of its own.
pub fn writes(rules: &TokenStream, word: &str) -> bool {
    fn has(parts: &[Part], word: &str) -> bool {
        parts.iter().any(|part| match part {
            Part::Token(token) => token.to_string() == word,
            Part::Group(_, inner) | Part::Repeated(inner, ..) => has(inner, word),
            Part::Variable(..) => false,
        })
    }
    pairs(rules).iter().any(|(_, body)| has(body, word))
}

fn pairs(rules: &TokenStream) -> Vec<(Vec<Part>, Vec<Part>)> {
    let mut groups = rules.clone().into_iter().filter_map(|token| match token {
        TokenTree::Group(group) => Some(group.stream()),
        _ => None,
    });
    std::iter::from_fn(|| Some((parts(groups.next()?, true), parts(groups.next()?, false))))
        .collect()
}

fn parts(tokens: TokenStream, is_pattern: bool) -> Vec<Part> {
    let is = |token: &TokenTree, marks: &str| matches!(token, TokenTree::Punct(it) if marks.contains(it.as_char()));
    let (mut tokens, mut found) = (tokens.into_iter().peekable(), Vec::new());
    while let Some(token) = tokens.next() {
        let named = tokens.next_if(|next| {
            is(&token, "$") && matches!(next, TokenTree::Ident(_) | TokenTree::Group(_))
        });
        found.push(match (token, named) {
            (_, Some(TokenTree::Ident(name))) => {
                let kind =
                    tokens.next_if(|it| is_pattern && is(it, ":")).and_then(|_| tokens.next());
                Part::Variable(name, kind.map(|it| it.to_string()).unwrap_or_default())
            }
            (_, Some(TokenTree::Group(group))) => {
                let mut end: Vec<_> =
                    std::iter::from_fn(|| tokens.next_if(|it| !is(it, "*+?"))).collect();
                end.extend(tokens.next());
                // In `$(…)+*`, the first is the separator.
                end.extend(tokens.next_if(|it| end.len() == 1 && is(&end[0], "+") && is(it, "*+")));
                let operator = end.pop().and_then(|it| it.to_string().pop()).unwrap_or('*');
                Part::Repeated(parts(group.stream(), is_pattern), end, operator)
            }
            (TokenTree::Group(group), _) => {
                Part::Group(group.delimiter(), parts(group.stream(), is_pattern))
            }
            (token, _) => Part::Token(token),
        });
    }
    found
}

fn names(parts: &[Part]) -> Vec<String> {
    let of = |part: &Part| match part {
        Part::Token(_) => Vec::new(),
        Part::Group(_, inner) | Part::Repeated(inner, ..) => names(inner),
        Part::Variable(name, _) => vec![name.to_string()],
    };
    parts.iter().flat_map(of).collect()
}

fn expect(token: &TokenTree, input: ParseStream) -> syn::Result<()> {
    let fits = input.parse::<TokenTree>()?.to_string() == token.to_string();
    if fits { Ok(()) } else { Err(input.error("another token")) }
}

fn bind(pattern: &[Part], input: ParseStream) -> syn::Result<Bindings> {
    let mut bindings = Bindings::new();
    for part in pattern {
        match part {
            Part::Token(token) => expect(token, input)?,
            Part::Group(delimiter, inner) => {
                let (found, _, content) = input.parse_any_delimiter()?;
                let tokens: TokenStream = content.parse()?;
                if found != *delimiter {
                    return Err(input.error("another delimiter"));
                }
                bindings.extend((|input: ParseStream| bind(inner, input)).parse2(tokens)?);
            }
            Part::Variable(name, kind) => {
                bindings.insert(name.to_string(), Bound::One(fragment(kind, input)?));
            }
            Part::Repeated(inner, separator, operator) => {
                let mut rounds = Vec::new();
                while !input.is_empty() && (*operator != '?' || rounds.is_empty()) {
                    let ahead = input.fork();
                    let mut between = separator.iter().filter(|_| !rounds.is_empty());
                    let round = between
                        .try_for_each(|it| expect(it, &ahead))
                        .and_then(|()| bind(inner, &ahead));
                    let Some(round) = round.ok().filter(|_| ahead.cursor() != input.cursor())
                    else {
                        break;
                    };
                    input.advance_to(&ahead);
                    rounds.push(round);
                }
                if *operator == '+' && rounds.is_empty() {
                    return Err(input.error("at least one"));
                }
                for name in names(inner) {
                    let all = rounds.iter().filter_map(|it| it.get(&name).cloned()).collect();
                    bindings.insert(name, Bound::Many(all));
                }
            }
        }
    }
    Ok(bindings)
}

fn fragment(kind: &str, input: ParseStream) -> syn::Result<TokenStream> {
    fn parsed<T: syn::parse::Parse + quote::ToTokens>(
        input: ParseStream,
    ) -> syn::Result<TokenStream> {
        Ok(input.parse::<T>()?.into_token_stream())
    }

    match kind {
        "block" => parsed::<syn::Block>(input),
        "expr" | "expr_2021" => Ok(match input.parse()? {
            // The compiler keeps an expression whole, as text does only with parentheses.
            it @ (Expr::Binary(_)
            | Expr::Cast(_)
            | Expr::Closure(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Unary(_)
            | Expr::If(_)
            | Expr::Match(_)
            | Expr::Assign(_)
            | Expr::Struct(_)) => quote!((#it)),
            it => quote!(#it),
        }),
        "ident" => input.call(Ident::parse_any).map(|it| quote!(#it)),
        "item" => parsed::<syn::Item>(input),
        "lifetime" => parsed::<syn::Lifetime>(input),
        "literal" => parsed::<syn::Lit>(input),
        "meta" => parsed::<syn::Meta>(input),
        "pat" | "pat_param" => input.call(syn::Pat::parse_single).map(|it| quote!(#it)),
        "path" => parsed::<syn::Path>(input),
        "tt" if input.peek(syn::Lifetime) => parsed::<syn::Lifetime>(input),
        "tt" => {
            // An operator of several characters is one token to the compiler.
            let mut tokens = vec![input.parse::<TokenTree>()?];
            while let Some((next, _)) = input.cursor().punct()
                && let Some(TokenTree::Punct(last)) = tokens.last()
                && last.spacing() == proc_macro2::Spacing::Joint
                && OPERATORS
                    .split(' ')
                    .any(|it| it == format!("{}{next}", TokenStream::from_iter(tokens.clone())))
            {
                tokens.push(input.parse()?);
            }
            Ok(tokens.into_iter().collect())
        }
        "ty" => parsed::<syn::Type>(input),
        "vis" => parsed::<syn::Visibility>(input),
        _ => Err(input.error("a kind of fragment that is not supported")),
    }
}

const OPERATORS: &str =
    ":: -> => == != <= >= && || += -= *= /= %= ^= &= |= << >> <<= >>= .. ..= ...";

fn write(body: &[Part], bindings: &Bindings) -> Option<TokenStream> {
    let mut tokens = TokenStream::new();
    for part in body {
        match part {
            Part::Token(token) => tokens.extend([token.clone()]),
            Part::Group(delimiter, inner) => {
                tokens.extend([TokenTree::from(Group::new(*delimiter, write(inner, bindings)?))]);
            }
            Part::Variable(name, _) if name == "crate" => tokens.extend(quote!(crate)),
            Part::Variable(name, _) => match bindings.get(&name.to_string())? {
                Bound::One(bound) => tokens.extend(bound.clone()),
                Bound::Many(_) => return None,
            },
            Part::Repeated(inner, separator, _) => {
                let lists =
                    names(inner).into_iter().filter_map(|name| match bindings.get(&name)? {
                        Bound::Many(list) => Some((name, list)),
                        Bound::One(_) => None,
                    });
                let lists: Vec<_> = lists.collect();
                for round in 0..lists.first()?.1.len() {
                    let mut own = bindings.clone();
                    for (name, list) in &lists {
                        own.insert(name.clone(), list.get(round)?.clone());
                    }
                    tokens.extend(separator.iter().filter(|_| round > 0).cloned());
                    tokens.extend(write(inner, &own)?);
                }
            }
        }
    }
    Some(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_takes_the_first_rule_that_fits() {
        let rules = quote! {
            (@twice $value:expr) => { $value * 2 };
            ($($name:ident $(<$life:tt>)? [$($ty:ty),*]);* $(;)?) => {
                $(struct $name $(<$life>)? ($($crate::Of<$ty>),*);)*
            };
        };
        let expanded = |input| expand(&rules, &input).map(|it| it.to_string().replace(' ', ""));
        assert_eq!(expanded(quote!(@twice 1 + 2)).unwrap(), "(1+2)*2");
        assert_eq!(
            expanded(quote!(A<'a> [u8, Vec<i8>]; B [];)).unwrap(),
            "structA<'a>(crate::Of<u8>,crate::Of<Vec<i8>>);structB();"
        );
        assert_eq!(expanded(quote!(A(u8))), None);
        assert!(writes(&rules, "Of") && !writes(&rules, "name"));
    }
}
