//! A drop-in's Rust: the crate's own, in which each `extern` block has become a call of a macro.
//!
//! Nothing else changes, so the API is the same on every target and with every feature.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{BuildScript, Package};
use wasmify_wit::File;
use wasmify_wit::drop_in::{MACRO, MODULE};

use crate::cargo::metadata;
use crate::source::tree;
use crate::syntax::tokens::{self, Tokens};

/// Where the Rust that the build script wrote goes.
const GENERATED: &str = "generated";

/// Folders beside a library's root file that are no part of the library.
const NOT_LIBRARY: [&str; 4] = ["benches", "examples", "target", "tests"];

pub struct Sources {
    pub files: Vec<File>,
    /// The path of the module with the tables.
    pub tables: String,
    /// The functions that are declared never to return.
    pub diverging: Vec<String>,
}

pub fn read(package: &Package, script: Option<&BuildScript>) -> Result<Sources> {
    let (root, main) =
        (metadata::root(package), metadata::required_library(package)?.src_path.as_std_path());
    let home = main.parent().unwrap_or(root);
    let is_other = |file: &PathBuf| {
        package.targets.iter().any(|target| target.src_path != main && target.src_path == *file)
            || NOT_LIBRARY.iter().any(|folder| file.starts_with(root.join(folder)))
    };
    let is_rust = |file: &PathBuf| file.extension().is_some_and(|it| it == "rs");
    let mut pending: Vec<_> =
        tree::files(home).filter(|file| is_rust(file) && !is_other(file)).collect();
    let made = script.map(|script| script.out_dir.as_std_path());

    let mut sources = Sources { files: Vec::new(), tables: String::new(), diverging: Vec::new() };
    let (mut blocks, mut uses_made) = (0, false);
    while let Some(file) = pending.pop() {
        let outside = || format!("{file:?} is outside its crate");
        let name = match made.and_then(|made| file.strip_prefix(made).ok()) {
            Some(name) => Path::new(GENERATED).join(name),
            None => file.strip_prefix(root).with_context(outside)?.to_owned(),
        };
        let path = name.to_str().context("cargo cannot use a path that is not UTF-8")?.to_owned();
        if sources.files.iter().any(|known| known.path == path) {
            continue;
        }
        let mut text =
            fs::read_to_string(&file).with_context(|| format!("cannot read {file:?} as text"))?;
        if is_rust(&file) || file.extension().is_some_and(|it| it == "in" || it == "inc") {
            pending.extend(included(&text, &file, root, made));
            if text.contains("OUT_DIR") && !std::mem::replace(&mut uses_made, true) {
                pending.extend(made.into_iter().flat_map(tree::files).filter(is_rust));
            }
            let never = tokens::declared(&text).into_iter().filter(|(_, never)| *never);
            sources.diverging.extend(never.map(|(name, _)| name));
            let (new, count) = rewrite(&text, file == main);
            (text, blocks) = (new, blocks + count);
        }
        if file == main {
            sources.tables =
                name.with_file_name(format!("{MODULE}.rs")).to_string_lossy().into_owned();
        }
        sources.files.push(File { path, text });
    }
    ensure!(
        blocks > 0,
        "{} has no `extern` block of its own; patch the -sys crate that declares the functions",
        package.name
    );
    Ok(sources)
}

/// The files inside the crate that `include!`, `include_str!` and `#[path]` name.
fn included(text: &str, file: &Path, root: &Path, made: Option<&Path>) -> Vec<PathBuf> {
    let tokens = Tokens::new(text);
    let arguments = (0..tokens.ranges.len()).flat_map(|at| match tokens.get(at) {
        "include" | "include_str" if tokens.get(at + 1) == "!" => at + 2..tokens.closing(at + 2),
        "path" if tokens.get(at + 1) == "=" => at + 2..at + 3,
        _ => 0..0,
    });
    let literals = arguments.filter_map(|at| syn::parse_str::<syn::LitStr>(tokens.get(at)).ok());
    let mut found = Vec::new();
    for literal in literals {
        let bases = [(file.parent().unwrap_or(root), root), (root, root)].into_iter();
        for (base, home) in bases.chain(made.map(|it| (it, it))) {
            let real = base.join(literal.value().trim_start_matches('/')).canonicalize().ok();
            let inside = real
                .and_then(|it| Some(home.join(it.strip_prefix(home.canonicalize().ok()?).ok()?)));
            found.extend(inside.filter(|it| it.is_file()));
        }
    }
    found
}

/// The new text, and the number of `extern` blocks in it.
fn rewrite(text: &str, is_root: bool) -> (String, usize) {
    let tokens = Tokens::new(text);
    let (mut edits, mut blocks): (Vec<(Range<usize>, String)>, _) = (Vec::new(), 0);
    let (mut at, mut attribute_end) = (0, 0);
    while at < tokens.ranges.len() {
        let starts_meta = at < attribute_end && ["[", "(", ","].contains(&tokens.get(at - 1));
        let (end, new) = if let Some(open) = tokens.foreign_block(at) {
            blocks += 1;
            (open, format!("{MACRO}!"))
        } else if starts_meta
            && (tokens.are(at, &["link", "("]) || tokens.are(at, &["link_name", "="]))
        {
            // Nothing may bring the native library back.
            (tokens.find(at, |token| token == ","), "allow()".to_owned())
        } else if tokens.are(at, &["env", "!", "(", "\"OUT_DIR\"", ")"]) {
            (at + 5, format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{GENERATED}\")"))
        } else {
            if tokens.are(at, &["#", "["]) {
                attribute_end = tokens.closing(at + 1);
            }
            at += 1;
            continue;
        };
        edits.push((tokens.span(at..end), new));
        at = end;
    }
    if is_root {
        let header = format!(
            "\n// wasmify has added these lines, and turned each `extern` block into `{MACRO}!`.\n\
             #![allow(warnings, clippy::all)]\nextern crate wasmify_runtime;\n#[macro_use]\nmod {MODULE};\n"
        );
        let place = inner_attributes_end(&tokens);
        edits.push((place..place, header));
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
    (text, blocks)
}

fn inner_attributes_end(tokens: &Tokens) -> usize {
    let mut at = 0;
    loop {
        match tokens.get(at) {
            "#" if tokens.get(at + 1) == "!" => at = tokens.closing(at + 2) + 1,
            comment if comment.starts_with('/') && comment.len() > 1 => at += 1,
            _ if at == 0 => return 0,
            _ => return tokens.span(0..at).end,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_extern_blocks_and_what_links_them_change() {
        let before = r##"
            // extern "C" { }
            const A: (&str, &str, char) = ("extern { \" }", r#"extern " {"#, '"');
            extern "C" fn defined<'a>(link: &'a u8) { link(1) }
            #[cfg_attr(unix, link(name = "z", kind = "static"))]
            unsafe extern "C" { #[link_name = prefix!(a, b)] pub fn f(); /* /* } */ */ }
            macro_rules! m { ($n:ident) => { extern { fn $n() -> !; } } }
            include!(concat!(env!("OUT_DIR"), "/x.rs"));"##;
        let after = before
            .replace(r#"link(name = "z", kind = "static")"#, "allow()")
            .replace("link_name = prefix!(a, b)", "allow()")
            .replace(r#"unsafe extern "C""#, "__wasmify_extern!")
            .replace("{ extern {", "{ __wasmify_extern! {")
            .replace(r#"env!("OUT_DIR")"#, r#"concat!(env!("CARGO_MANIFEST_DIR"), "/generated")"#);
        assert_eq!(rewrite(before, false), (after, 2));
    }

    #[test]
    fn the_module_comes_after_inner_attributes_and_before_the_first_item_s_own() {
        let (text, _) = rewrite("//! one\n#![deny(warnings)]\n//! two\n/// three\nextern {}", true);
        let order = ["two", "#![allow(warnings", "mod __wasmify;", "three"].map(|it| text.find(it));
        assert!(order.is_sorted() && order[0].is_some(), "{text}");
    }

    #[test]
    fn declarations_are_told_from_definitions() {
        let text =
            "extern { fn a(x: u8, y: u8) -> u8; fn b() -> !; } fn c() {} m! { fn d() -> u8, }";
        let expected = [("a", false), ("b", true), ("d", false)].map(|(a, b)| (a.to_owned(), b));
        assert_eq!(tokens::declared(text), expected);
    }
}
