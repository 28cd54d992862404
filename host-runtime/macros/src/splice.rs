//! Edits of a token stream.
//!
//! Tokens are numbered in the order of the source. A group counts twice, where it opens and where
//! it closes. Attributes do not count, since the compiler takes some away before a macro runs.

use std::iter::Peekable;
use std::ops::Range;

use proc_macro::token_stream::IntoIter;
use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

/// In an edit's text, this stands for the last token that the edit replaces.
const ORIGINAL: &str = "__wasmify_original";

pub struct Edit {
    /// The tokens to replace, which all lie in one group. An empty range inserts.
    pub tokens: Range<usize>,
    /// The token at which errors in the new text are reported.
    pub anchor: usize,
    pub text: String,
}

pub fn visit(stream: TokenStream, each: &mut dyn FnMut(&TokenTree)) {
    let mut tokens = stream.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if attribute(&token, &mut tokens).is_some() {
            continue;
        }
        each(&token);
        if let TokenTree::Group(group) = &token {
            visit(group.stream(), each);
            each(&token);
        }
    }
}

pub fn spelling(token: &TokenTree) -> String {
    match token {
        TokenTree::Group(_) => "|".to_owned(),
        // The compiler and the tool print a literal's line ends differently.
        other => other.to_string().replace('\r', ""),
    }
}

/// The whole attribute, if `first` starts one.
fn attribute(first: &TokenTree, rest: &mut Peekable<IntoIter>) -> Option<Vec<TokenTree>> {
    let is = |token: &TokenTree, mark: char| matches!(token, TokenTree::Punct(it) if *it == mark);
    is(first, '#').then(|| {
        let inner = rest.next_if(|token| is(token, '!'));
        let body = rest.next_if(|token| matches!(token, TokenTree::Group(_)));
        [Some(first.clone()), inner, body].into_iter().flatten().collect()
    })
}

pub fn apply(item: TokenStream, edits: &[Edit], span: &dyn Fn(usize) -> Span) -> TokenStream {
    Splicer { edits, span, next: 0 }.stream(item)
}

struct Splicer<'a> {
    edits: &'a [Edit],
    span: &'a dyn Fn(usize) -> Span,
    next: usize,
}

impl Splicer<'_> {
    fn stream(&mut self, stream: TokenStream) -> TokenStream {
        let (mut out, mut attributes) = (TokenStream::new(), Vec::new());
        let (mut tokens, level) = (stream.into_iter().peekable(), self.next);
        while let Some(mut token) = tokens.next() {
            if let Some(attribute) = attribute(&token, &mut tokens) {
                attributes.extend(attribute);
                continue;
            }
            let first = self.next;
            out.extend(attributes.drain(..));
            self.insert(&mut out);
            self.next += 1;
            if let TokenTree::Group(group) = &token {
                let mut edited = Group::new(group.delimiter(), self.stream(group.stream()));
                edited.set_span(group.span());
                token = edited.into();
                self.next += 1;
            }
            let mut edits = self.edits.iter().filter(|edit| edit.tokens.start >= level);
            match edits.find(|edit| edit.tokens.start <= first && self.next <= edit.tokens.end) {
                Some(edit) if edit.tokens.end == self.next => out.extend(self.text(edit, &token)),
                Some(_) => {}
                None => out.extend([token]),
            }
        }
        out.extend(attributes);
        self.insert(&mut out);
        out
    }

    fn insert(&self, out: &mut TokenStream) {
        let nothing = Group::new(Delimiter::None, TokenStream::new()).into();
        let here = self.edits.iter().filter(|edit| edit.tokens == (self.next..self.next));
        here.for_each(|edit| out.extend(self.text(edit, &nothing)));
    }

    fn text(&self, edit: &Edit, original: &TokenTree) -> TokenStream {
        let span = Span::call_site().located_at((self.span)(edit.anchor));
        match edit.text.parse() {
            Ok(tokens) => place(tokens, span, Some(original)),
            Err(_) => error("wasmify's plan is damaged; run `cargo clean`", span),
        }
    }
}

fn place(tokens: TokenStream, span: Span, original: Option<&TokenTree>) -> TokenStream {
    let one = |mut token: TokenTree| {
        match (&token, original) {
            (TokenTree::Ident(name), Some(original)) if name.to_string() == ORIGINAL => {
                return original.clone();
            }
            (TokenTree::Group(group), _) => {
                token = Group::new(group.delimiter(), place(group.stream(), span, original)).into();
            }
            _ => {}
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(one).collect()
}

pub fn error(message: &str, span: Span) -> TokenStream {
    let call = format!("::core::compile_error! {{ {message:?} }}");
    place(call.parse().unwrap_or_default(), span, None)
}
