//! What attributes say: documentation, link names and representations.

use syn::{Attribute, Expr, Lit};
use wasmify_wit::interface::Scalar;

use super::standard;
use crate::syntax;

#[derive(Default)]
pub struct Repr {
    /// Any `repr` that fixes the order of fields.
    pub c: bool,
    pub transparent: bool,
    pub integer: Option<Scalar>,
    pub packed: Option<u32>,
    pub align: Option<u32>,
}

pub fn repr(attrs: &[Attribute]) -> Repr {
    let mut repr = Repr::default();
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("repr"));
    for meta in lists.flat_map(|attr| syntax::arguments(&attr.meta)) {
        let number =
            || meta.require_list().ok()?.parse_args::<syn::LitInt>().ok()?.base10_parse().ok();
        match meta.path().get_ident().map(ToString::to_string).unwrap_or_default().as_str() {
            "C" => repr.c = true,
            "transparent" => (repr.c, repr.transparent) = (true, true),
            "packed" => (repr.c, repr.packed) = (true, number().or(Some(1))),
            "align" => repr.align = repr.align.max(number()),
            other => repr.integer = standard::primitive(other).or(repr.integer),
        }
    }
    repr
}

/// The symbol, less the mark with which bindgen turns off a platform's mangling.
pub fn link_name(attrs: &[Attribute]) -> Option<String> {
    texts(attrs, "link_name").next().map(|name| name.trim_start_matches('\u{1}').to_owned())
}

/// The text of the doc comments, without their frame and common indentation.
pub fn docs(attrs: &[Attribute]) -> String {
    let comments: Vec<String> = texts(attrs, "doc").collect();
    let mut lines = Vec::new();
    for comment in &comments {
        let mut own: Vec<&str> = comment.split(['\n']).map(str::trim_end).collect();
        let starred = |line: &&str| line.is_empty() || line.trim_start().starts_with('*');
        if own.len() > 1 && own[1..].iter().all(starred) {
            for line in &mut own[1..] {
                *line = line.trim_start().strip_prefix('*').unwrap_or("");
            }
        }
        lines.extend(own);
    }
    let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = lines.iter().filter(|line| !line.is_empty()).map(indent).min().unwrap_or(0);
    let lines: Vec<&str> = lines.iter().map(|line| line.get(common..).unwrap_or("")).collect();
    lines.join("\n").replace('\r', " ").trim_matches('\n').to_owned()
}

fn texts(attrs: &[Attribute], name: &'static str) -> impl Iterator<Item = String> {
    attrs.iter().filter(move |attr| attr.path().is_ident(name)).filter_map(|attr| {
        match &attr.meta.require_name_value().ok()?.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
            _ => None,
        }
    })
}
