//! Macro constants, with the type and the value that the compiler gives them.
//!
//! Each macro initialises a variable. The compiler says which of these are valid, and bindgen
//! reports those as constants.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use quote::ToTokens;
use syn::{Item, parse_quote};
use wasmify_wit::interface::Type;

use super::clang::Clang;
use super::items::names;
use crate::frontend::standard;

const VALUE: &str = "wasmify_value_";
/// bindgen gives no value for a pointer, an enum or the largest integers, so a second variable
/// holds the bits.
const BITS: &str = "wasmify_bits_";
/// libclang ends a string at its first NUL, so a third variable holds the size that shows whether
/// it was cut.
const SIZE: &str = "wasmify_size_";

/// The declarations to put after the headers.
pub fn probes(clang: &Clang, includes: &str, own: &[PathBuf]) -> Result<String> {
    let names = candidates(&clang.preprocess(includes)?, own);
    let auto = if clang.cxx { "auto" } else { "__auto_type" };
    let probes = names.iter().flat_map(|name| {
        [
            format!("static const {auto} {VALUE}{name} = {name};"),
            format!("static const long long {BITS}{name} = (long long)({name});"),
            format!("static const int {SIZE}{name} = sizeof(\"\" {name});"),
        ]
    });
    let mut lines: Vec<String> = probes.collect();
    clang.keep_valid(includes, &mut lines)?;
    Ok(lines.join("\n"))
}

/// The macros of the user's files that may be expressions, in order.
fn candidates(preprocessed: &str, own: &[PathBuf]) -> Vec<String> {
    let (mut names, mut is_own) = (Vec::new(), false);
    for line in preprocessed.lines() {
        if let Some(marker) = line.strip_prefix("# ") {
            let file = marker.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"'));
            let file = unescape(file.map_or("", |(file, _)| file));
            is_own = own.iter().any(|folder| Path::new(&file).starts_with(folder));
        } else if let Some(name) = line.strip_prefix("#undef ") {
            names.retain(|other| other != name);
        } else if is_own
            && let Some((name, body)) =
                line.strip_prefix("#define ").and_then(|rest| rest.split_once(' '))
            && syn::parse_str::<syn::Ident>(name).is_ok()
            && may_be_expression(body)
            && !names.iter().any(|other| other == name)
        {
            names.push(name.to_owned());
        }
    }
    names
}

/// Whether a macro's body is worth probing. It is not if it could cause errors in later lines, or
/// if its value differs from one build to the next.
fn may_be_expression(body: &str) -> bool {
    const CHANGING: [&str; 6] =
        ["__DATE__", "__TIME", "__FILE", "__LINE__", "__COUNTER__", "_Pragma"];
    let (mut open, mut quote, mut escaped) = (0, None, false);
    for c in body.chars() {
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(end), _) => quote = quote.filter(|_| c != end),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[') => open += 1,
            (None, ')' | ']') if open > 0 => open -= 1,
            (None, ',') if open > 0 => {}
            (None, ')' | ']' | '{' | '}' | ';' | ',') => return false,
            (None, _) => {}
        }
    }
    open == 0
        && quote.is_none()
        && !body.trim().is_empty()
        && !CHANGING.iter().any(|it| body.contains(it))
}

/// A line marker has the bytes of a path that are not plain ASCII in octal.
fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, after)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(
            octal.or(after.bytes().next().map(|byte| if byte == b't' { b'\t' } else { byte })),
        );
        rest = after.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Gives the constants their macros' names, and removes the other probes.
pub fn adopt(file: &mut syn::File) {
    let items = file.items.clone();
    let defined = items.iter().flat_map(|it| names(it).into_iter().map(move |name| (name, it)));
    let defined: BTreeMap<String, &Item> = defined.collect();
    file.items.retain_mut(|item| {
        let Some(probe) = names(item).pop() else { return true };
        let Some(name) = probe.strip_prefix(VALUE) else {
            return !probe.starts_with(BITS) && !probe.starts_with(SIZE);
        };
        let (ty, value): (syn::Type, syn::Expr) =
            match (&*item, defined.get(&format!("{BITS}{name}"))) {
                (Item::Const(item), _) => ((*item.ty).clone(), (*item.expr).clone()),
                (Item::ForeignMod(block), Some(Item::Const(syn::ItemConst { expr: bits, .. }))) => {
                    match &block.items[..] {
                        [syn::ForeignItem::Static(item)] if takes_cast(&item.ty, &defined) => {
                            ((*item.ty).clone(), parse_quote!(#bits as i64 as _))
                        }
                        _ => return false,
                    }
                }
                _ => return false,
            };
        if let Some(Item::Const(size)) = defined.get(&format!("{SIZE}{name}"))
            && is_cut_short(&value, &size.expr)
        {
            return false;
        }
        let ident = quote::format_ident!("{name}");
        *item = match ty.to_token_stream().to_string().as_str() {
            // This is also how bindgen writes `long double`.
            "u128" | "i128" => return false,
            // bindgen writes every infinity as an `f64`.
            "f32" => parse_quote!(pub const #ident: f32 = #value as f32;),
            _ => parse_quote!(pub const #ident: #ty = #value;),
        };
        !defined.contains_key(name)
    });
}

/// Whether `value` is a string with fewer bytes than the array that it came from.
fn is_cut_short(value: &syn::Expr, size: &syn::Expr) -> bool {
    let (syn::Expr::Lit(value), syn::Expr::Lit(size)) = (value, size) else { return false };
    let length = match &value.lit {
        syn::Lit::ByteStr(text) => text.value().len(),
        syn::Lit::CStr(text) => text.value().as_bytes_with_nul().len(),
        _ => return false,
    };
    matches!(&size.lit, syn::Lit::Int(size) if size.base10_parse().is_ok_and(|size: usize| length < size))
}

/// Whether `as` turns an integer into the type.
fn takes_cast(ty: &syn::Type, defined: &BTreeMap<String, &Item>) -> bool {
    let syn::Type::Path(syn::TypePath { path, .. }) = ty else {
        return matches!(ty, syn::Type::Ptr(_));
    };
    let name = |segment: Option<&syn::PathSegment>| {
        segment.map(|it| it.ident.to_string()).unwrap_or_default()
    };
    match defined.get(&name(path.segments.first())) {
        Some(Item::Type(alias)) => takes_cast(&alias.ty, defined),
        // These are the forms of an enum.
        Some(other) => matches!(other, Item::Mod(_) | Item::Use(_)),
        None => {
            matches!(standard::plain(&name(path.segments.last())), Some(Type::Scalar(it)) if it.is_integer())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_s_possible_expressions_are_tried() {
        let text = r#"# 1 "/system/a.h" 1 3
#define EOF (-1)
# 2 "/caf\303\251 \\/a.h" 2
#define A ((int)f(1, 2))
#define TEXT "};\""
#define GUARD 
#define CALL(x) x
#define CALL2(x, y) x
#define BEGIN extern "C" {
#define LIST 1, 2
#define OPEN (1
#define WHEN __DATE__
#define type 1
#define GONE 1
#undef GONE"#;
        assert_eq!(candidates(text, &["/café \\".into()]), ["A", "TEXT"]);
    }
}
