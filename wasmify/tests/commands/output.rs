//! What a build writes, and what `inspect` says about it.

use std::process::Stdio;

use crate::project::{ADD_C, Project, bound, expect};

#[test]
fn a_build_reports_what_it_could_not_bind() {
    let project = Project::new();
    let c = format!("{ADD_C}double half(double x) {{ return x / 2; }}\n");
    let externs = "pub fn add(a: i32, b: i32) -> i32; pub fn half(x: i32) -> i32; pub fn absent();";
    project.sys_crate("tiny-sys", &c, externs);
    project.write("tiny-sys/c/COPYING", "Altered source versions must be plainly marked as such");

    let ran = project.succeeds(&["build", "tiny-sys"]);
    assert!(ran.stderr.contains("warning: `half` is not bound"), "{}", ran.stderr);
    for line in [
        "1 of 3 functions bound",
        "not bound (undefined): absent",
        r#"tiny-sandbox = { path = "sandboxes/tiny" }"#,
    ] {
        assert!(ran.stdout.contains(line), "{}", ran.stdout);
    }

    let report = project.inspect("sandboxes/tiny");
    assert_eq!(bound(&report), ["add"]);
    assert!(report["functions"][1]["reason"].as_str().unwrap().contains("disagrees"), "{report}");
    assert_eq!(report["functions"][2]["reason"], "undefined");
    assert!(report["imports"].is_array() && report["tools"]["rustc"].is_string());

    let manifest: toml::Table = project.read("sandboxes/tiny/Cargo.toml").parse().unwrap();
    assert_eq!(manifest["package"]["name"].as_str(), Some("tiny-sandbox"));
    assert_eq!(manifest["package"]["license"].as_str(), Some("MIT AND Zlib"));
    assert_eq!(manifest["dependencies"]["wasmify-runtime"]["path"].as_str(), Some("../.runtime"));
    assert!(!manifest.contains_key("workspace"));
    for file in
        ["module.wasm", "src/lib.rs", "licenses/tiny-sys-1.2.3/c/COPYING", "../.runtime/src/lib.rs"]
    {
        assert!(project.path("sandboxes/tiny").join(file).is_file(), "{file}");
    }

    let mut inspect = project.command(&["inspect", "sandboxes/tiny"]);
    inspect.env_clear();
    let text = expect(0, inspect.output().unwrap()).stdout;
    assert!(text.contains("tiny-sys 1.2.3") && text.contains("absent  undefined"), "{text}");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(expect(0, inspect.stdout(Stdio::from(writer)).output().unwrap()).stderr, "");
}

#[test]
fn the_users_files_and_one_runtime_are_kept() {
    let project = Project::tiny();
    project.write("Cargo.toml", "[workspace]\n");
    project.succeeds(&["build", "tiny-sys"]);

    project.succeeds(&["build", "tiny-sys", "--out", "deep/er/tiny"]);
    assert!(project.read("deep/er/tiny/Cargo.toml").contains(r#""../../../sandboxes/.runtime""#));
    assert!(!project.path("deep/er/.runtime").exists());

    let generated = project.read("sandboxes/tiny/src/lib.rs");
    project.write("sandboxes/tiny/NOTES", "mine");
    project.append("sandboxes/tiny/src/lib.rs", "// mine");
    project.fails(&["build", "tiny-sys"], &["your changes to src/lib.rs"]);
    assert!(project.read("sandboxes/tiny/src/lib.rs").ends_with("// mine"));

    std::fs::remove_file(project.path("sandboxes/tiny/src/lib.rs")).unwrap();
    project.succeeds(&["build", "tiny-sys"]);
    assert_eq!(project.read("sandboxes/tiny/src/lib.rs"), generated);
    assert_eq!(project.read("sandboxes/tiny/NOTES"), "mine");
}

#[test]
fn a_publishable_crate_has_no_copy_of_the_runtime() {
    let project = Project::tiny();
    project.succeeds(&["build", "tiny-sys", "--publishable"]);
    let manifest: toml::Table = project.read("sandboxes/tiny/Cargo.toml").parse().unwrap();
    let runtime = &manifest["dependencies"]["wasmify-runtime"];
    assert_eq!(runtime["version"].as_str(), Some(env!("CARGO_PKG_VERSION")));
    assert!(runtime.get("path").is_none() && manifest["package"].get("publish").is_none());
    assert!(!project.path("sandboxes/.runtime").exists());
}
