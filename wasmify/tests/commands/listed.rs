//! The entries of `[sandboxes]`: what `build` takes from them, and when `check` finds one stale.

use crate::project::{ADD_C, Project};

const ENTRY: &str = "[sandboxes.tiny-sys]\npath = 'tiny-sys'\nfeatures = ['extra']\nout = 'made'\n";

fn project(entry: &str) -> Project {
    let project = Project::tiny();
    project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n");
    project.write("src/lib.rs", "");
    project.write("wasmify.toml", entry);
    project
}

#[test]
fn a_named_source_is_built_as_its_entry_says_and_each_change_makes_it_stale() {
    let project = project(ENTRY);
    project.fails(&["check"], &["does not hold it"]);
    project.succeeds(&["build", "./tiny-sys"]);
    let report = project.inspect("made");
    assert_eq!(report["source"]["features"][0], "extra");
    assert!(report.get("stamp").is_none());

    project.write("wasmify.toml", &format!("# A comment\r\n{}", ENTRY.replace('\'', "\"")));
    for litter in [".DS_Store", "c/tiny.o", "c/tiny.c~"] {
        project.write(&format!("tiny-sys/{litter}"), "");
    }
    project.succeeds(&["check"]);
    for (entry, complaint) in [
        (ENTRY.replace("'extra'", ""), "its settings have changed"),
        (format!("{ENTRY}publishable = true"), "its settings have changed"),
        (format!("{ENTRY}[recipes.tiny_sys.build]\ndefines = ['A']"), "its recipe"),
        (format!("backend = 'native'\n{ENTRY}"), "on the cranelift back end, and not on native"),
        (ENTRY.replace("path = 'tiny-sys'", "version = '1.2.3'"), "it holds tiny-sys 1.2.3"),
    ] {
        project.write("wasmify.toml", &entry);
        project.fails(&["check"], &[complaint, "run `wasmify build`"]);
    }
    project.write("wasmify.toml", ENTRY);
    project.write("tiny-sys/c/tiny.c", &ADD_C.replace('+', "-"));
    project.fails(&["check"], &["the source of tiny-sys has changed"]);
}

#[test]
fn a_publishable_crate_needs_no_copy_of_the_runtime() {
    let project = project(&format!("{ENTRY}publishable = true"));
    project.succeeds(&["build"]);
    assert!(project.succeeds(&["check"]).stdout.contains("`tiny` is built"));
}

#[test]
fn a_later_tools_recipe_is_only_a_warning() {
    let project = project(ENTRY);
    project.succeeds(&["build"]);
    let record = project.read("made/wasmify.json");
    project.write("made/wasmify.json", &record.replace(r#""shipped": ""#, r#""shipped": "0"#));
    assert!(project.succeeds(&["check"]).stderr.contains("has another recipe for tiny-sys"));
}

#[test]
fn a_later_runtime_is_not_replaced() {
    let project = project(ENTRY);
    project.succeeds(&["build"]);
    let record = project.read(".runtime/wasmify.json");
    project.write(".runtime/wasmify.json", &record.replace(env!("CARGO_PKG_VERSION"), "999.0.0"));
    let before = project.snapshot(".runtime");
    for command in ["build", "init"] {
        project.fails(&[command], &["is version 999.0.0", "update wasmify"]);
    }
    assert!(project.snapshot(".runtime") == before);
}

#[test]
fn a_proxy_of_a_later_format_is_reported() {
    let project = project("[crates]\nhelper = {}\n");
    project.write("sandboxes/patched/helper/wasmify.json", r#"{ "format": 99, "proxy": {} }"#);
    project.fails(&["init"], &["has format 99"]);
}
