//! Reads the plan that the tool's `rust/script.rs` writes.
//!
//! A line starts with its kind, and tabs separate its fields. `item` starts an entry, and the lines
//! that follow belong to it.

use std::{env, fs};

use proc_macro::{Span, TokenStream};

use crate::splice::{self, Edit};

const SET_UP: &str = "this package is not set up for sandboxes; run `wasmify init`";
const UNSEEN: &str = "wasmify has not seen this item. It reads the source as written, so it cannot \
                      sandbox what a macro generates or `include!` brings in; write the item out";

#[derive(Default)]
pub struct Entry {
    edits: Vec<Edit>,
    /// The position of a token, and what is wrong there.
    errors: Vec<(usize, String)>,
}

impl Entry {
    pub fn of(item: &TokenStream) -> Result<Entry, String> {
        let path = env::var_os("WASMIFY_PLAN").ok_or(SET_UP)?;
        let plan = fs::read_to_string(path).map_err(|_| SET_UP)?;
        let (mut text, site) = (String::new(), Span::call_site());
        splice::visit(item.clone(), &mut |token| text += &splice::spelling(token));
        let (krate, file, line) = (env::var("CARGO_CRATE_NAME").ok(), site.file(), site.line());

        // Items that are spelt alike are told apart by their place, which an editor may not give.
        let mut found: Vec<([bool; 3], Entry)> = Vec::new();
        let mut ours = false;
        for fields in plan.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
            let number = |field: &str| field.parse().unwrap_or(usize::MAX);
            match (&fields[..], found.last_mut().filter(|_| ours)) {
                (["failure", message], _) => return Err(unescape(message)),
                (["item", its_crate, its_file, its_line, its_text], _) => {
                    ours = unescape(its_text) == text;
                    let fit = [
                        file.ends_with(&unescape(its_file)),
                        number(its_line) == line,
                        krate.as_deref() == Some(its_crate),
                    ];
                    found.extend(ours.then(|| (fit, Entry::default())));
                }
                (["edit", start, end, anchor, text], Some((_, entry))) => entry.edits.push(Edit {
                    tokens: number(start)..number(end),
                    anchor: number(anchor),
                    text: unescape(text),
                }),
                (["error", token, message], Some((_, entry))) => {
                    entry.errors.push((number(token), unescape(message)));
                }
                _ => {}
            }
        }
        let best = found.into_iter().max_by_key(|(fit, _)| *fit);
        best.map(|(_, entry)| entry).ok_or_else(|| UNSEEN.to_owned())
    }

    pub fn apply(&self, item: TokenStream) -> TokenStream {
        let mut spans = Vec::new();
        splice::visit(item.clone(), &mut |token| spans.push(token.span()));
        let span = |token: usize| spans.get(token).copied().unwrap_or_else(Span::call_site);
        let errors = self.errors.iter().map(|(at, message)| splice::error(message, span(*at)));
        errors.chain([splice::apply(item, &self.edits, &span)]).collect()
    }
}

fn unescape(field: &str) -> String {
    field.replace("%n", "\n").replace("%r", "\r").replace("%t", "\t").replace("%p", "%")
}
