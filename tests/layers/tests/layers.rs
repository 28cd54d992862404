//! Checks small crates that break each rule, and then this repository.

use std::fs;
use std::path::Path;

use wasmify_layers::{check, tables};

const PAGE: &str = "
### Layers of `src`

| Module | Its job |
|---|---|
| `low.rs` | The `first` layer. |
| `left/`, `right.rs` | The second. |
| `high/` | The third. |

### Layers of `src/high`

Words may stand before a table.

| Module | Its job |
|---|---|
| `first.rs` | |
| `second.rs` | |
";

const CLEAN: [(&str, &str); 9] = [
    (
        "lib.rs",
        "mod high; mod left; mod low; mod right; #[cfg(test)] mod tests;
         pub use high::Top as Renamed;
         pub use low::Bottom;
         pub mod __private { pub use crate::right::*; pub use crate::high::private::*; }",
    ),
    ("low.rs", "pub struct Bottom;"),
    ("left/mod.rs", r#"mod inner; #[cfg_attr(unix, path = "unix.rs")] mod system;"#),
    ("left/inner.rs", "use super::*;"),
    ("left/unix.rs", "use crate::Bottom;"),
    ("right.rs", "use crate::low::Bottom; use std::fmt::Result as Top; pub fn beside() {}"),
    (
        "high/mod.rs",
        "mod first; mod second; pub use second::Top; pub mod private { pub use super::second::*; }",
    ),
    ("high/first.rs", "use crate::{left, right::beside};"),
    (
        "high/second.rs",
        "use super::first; pub struct Top; #[macro_export] macro_rules! top { () => {} }",
    ),
];

/// The problems of the clean crate, once `code` is added to `file` as its first line.
fn problems(page: &str, file: &str, code: &str) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in CLEAN {
        let path = root.path().join("src").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{}\n{text}", if name == file { code } else { "" })).unwrap();
    }
    check(root.path(), &tables(page))
}

#[track_caller]
fn assert_one(problems: &[String], start: &str) {
    assert!(matches!(problems, [it] if it.starts_with(start)), "not {start:?}: {problems:#?}");
}

#[test]
fn a_clean_crate_passes() {
    assert_eq!(tables(PAGE).len(), 2);
    assert_eq!(problems(PAGE, "", ""), [""; 0]);
}

#[test]
fn every_way_to_import_a_higher_layer_is_caught() {
    for code in [
        "use crate::high::Top;",
        "use crate::{low, high::{self as other}};",
        "use super::high::*;",
        "fn f() { use crate::high::Top; }",
        "fn f() -> Vec<crate::high::Top> {}",
        "fn f() { self::super::high::Top::new(); }",
        "mod a { mod b { type T = super::super::super::high::Top; } }",
        "use crate::Renamed;",
        "use crate::__private::Top;",
        "use crate::__private as hidden; type T = hidden::Top;",
        "use super::*; type T = Renamed;",
        "fn f() { crate::top!(); }",
        "fn f() { assert!(S { field: crate::Renamed::new() }.ok()); }",
        "macro_rules! m { () => { $crate::__private::Top } }",
        "macro_rules! m { () => { use $crate::{Bottom, Renamed}; } }",
        "#[cfg(not(test))] use crate::high;",
        "#[cfg(any(test, unix))] use crate::high;",
        "struct S { #[cfg(test)] a: u8, b: crate::Renamed }",
    ] {
        let start = "src/low.rs:1: `low` imports `high`, which is in a higher layer of `src`.";
        println!("{code}");
        assert_one(&problems(PAGE, "low.rs", code), start);
    }
}

#[test]
fn an_import_within_a_row_is_caught() {
    let found = problems(PAGE, "left/inner.rs", "use crate::__private::*; fn f() { beside() }");
    assert_one(&found, "src/left/inner.rs:1: `left` imports `right`, which is in the same layer");
}

#[test]
fn a_file_that_a_path_attribute_names_is_read() {
    let found = problems(PAGE, "left/unix.rs", "use crate::high;");
    assert_one(&found, "src/left/unix.rs:1: `left` imports `high`");
}

#[test]
fn an_inner_folder_has_its_own_layers() {
    for code in ["use super::Top;", "use crate::Renamed;", "use crate::__private::Top;"] {
        let found = problems(PAGE, "high/first.rs", code);
        assert_one(&found, "src/high/first.rs:1: `first` imports `second`");
    }
}

#[test]
fn an_import_is_reported_once_however_often_it_is_used() {
    let found = problems(PAGE, "low.rs", "use crate::high;\ntype T = high::Top;");
    assert_one(&found, "src/low.rs:1:");
}

#[test]
fn what_is_no_import_passes() {
    for code in [
        "#[cfg(test)] use crate::high::Top;",
        "#[cfg(all(unix, test))] mod tests { use crate::high::Top; }",
        "impl Bottom { #[cfg(test)] fn f(_: crate::Renamed) {} }",
        "/// See [`crate::high::Top`].",
        "fn f() { quote!(crate::high::Top); vec![quote! { crate::high::Top }]; }",
        "use other::high::Top;",
        "use super::*; fn f(high: u8) -> u8 { high }",
    ] {
        assert_eq!(problems(PAGE, "low.rs", code), [""; 0], "{code}");
    }
}

#[test]
fn a_table_must_match_its_folder() {
    for (old, new, problem) in [
        ("`left/`, ", "", "src: no row names `left`."),
        ("`low.rs`", "`low.rs`, `gone.rs`", "src: a row names `gone.rs`, which does not exist."),
        ("`second.rs` | |", "`second.rs` | |\n| `second.rs` | |", "src/high: two rows name"),
        ("`src/high`", "`src/gone`", "src/gone: no crate has this folder."),
    ] {
        assert_one(&problems(&PAGE.replace(old, new), "", ""), problem);
    }
}

#[test]
fn source_that_cannot_be_read_fails() {
    assert_one(&problems(PAGE, "low.rs", "mod gone;")[..1], "cannot read src/low/gone/mod.rs");
}

#[test]
fn this_repository_follows_its_architecture() {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let root = folders.find(|it| it.join("docs/architecture.md").exists()).unwrap();
    let tables = tables(&fs::read_to_string(root.join("docs/architecture.md")).unwrap());
    for folder in ["wasmify/src", "wit/src", "host-runtime/src", "host-runtime/src/drop_in"] {
        let found = tables.iter().any(|it| it.folder == folder);
        assert!(found, "docs/architecture.md has no table \"Layers of `{folder}`\"");
    }
    let problems = check(root, &tables);
    assert!(problems.is_empty(), "see docs/architecture.md:\n{}", problems.join("\n"));
}
