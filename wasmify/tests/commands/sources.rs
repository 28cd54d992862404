//! The ways of naming what to build.

use crate::project::{ADD_C, ADD_RS, Project, bound};

#[test]
fn a_registry_crate_keeps_its_name_its_version_and_its_place_in_the_lock_file() {
    let project = Project::new();
    project.succeeds(&["build", "bzip2_sys@0.1.13"]);
    let report = project.inspect("sandboxes/bzip2");
    assert_eq!(report["source"]["name"], "bzip2-sys");
    assert!(bound(&report).contains(&"BZ2_bzCompress"));

    let lock: toml::Table = project.read("sandboxes/bzip2/guest/Cargo.lock").parse().unwrap();
    let mut packages = lock["package"].as_array().unwrap().iter();
    let locked = packages.find(|package| package["name"].as_str() == Some("bzip2-sys")).unwrap();
    assert!(locked["source"].as_str().unwrap().starts_with("registry+"));
    assert!(locked.get("checksum").is_some());

    let stderr = project.succeeds(&["build", "bzip2_sys"]).stderr;
    assert!(stderr.contains("is up to date") && !stderr.contains("Looking up"), "{stderr}");
}

#[test]
fn no_argument_builds_the_list_with_paths_relative_to_it() {
    let project = Project::new();
    let externs = format!("{ADD_RS} #[cfg(feature = \"extra\")] pub fn one() -> i32;");
    project.sys_crate(
        "app/crates/tiny-sys",
        &format!("{ADD_C}int one(void) {{ return 1; }}"),
        &externs,
    );
    // The crate is a member of the user's workspace, and inherits from it.
    let manifest = project.read("app/crates/tiny-sys/Cargo.toml");
    let manifest = manifest.replace("version = '1.2.3'", "version.workspace = true");
    project.write("app/crates/tiny-sys/Cargo.toml", &manifest);
    project
        .write("app/Cargo.toml", "[workspace]\nmembers = ['crates/*']\npackage.version = '4.5.6'");
    let list = "[sandboxes.small]\npath = 'crates/tiny-sys'\n\
                [sandboxes.large]\npath = 'crates/tiny-sys'\nfeatures = ['extra']\nout = 'gen/l'\n";
    project.write("app/wasmify.toml", list);

    let stdout = project.succeeds(&["build", "--config", "app/wasmify.toml"]).stdout;
    assert!(stdout.contains("small-sandbox") && stdout.contains("large-sandbox"), "{stdout}");
    assert_eq!(bound(&project.inspect("app/sandboxes/small")), ["add"]);
    let large = project.inspect("app/gen/l");
    assert_eq!(bound(&large), ["add", "one"]);
    assert_eq!(large["source"]["version"], "4.5.6");

    let again = project.command(&["build"]).current_dir(project.path("app")).output().unwrap();
    assert_eq!(crate::project::expect(0, again).stderr.matches("is up to date").count(), 2);
}

#[test]
fn declarations_come_from_dependencies_and_build_scripts_see_stable_rust() {
    let project = Project::tiny();
    let manifest = "[package]\nname = 'front-sys'\nversion = '1.0.0'\nedition = '2024'\n\
                    [dependencies]\ninner = { package = 'tiny-sys', path = '../tiny-sys' }";
    project.write("front-sys/Cargo.toml", manifest);
    project.write("front-sys/src/lib.rs", "#![deny(warnings)]\nfn unused() {}\npub use inner::*;");
    let script = r#"fn main() { assert!(std::env::var_os("RUSTC_BOOTSTRAP").is_none()); }"#;
    project.write("front-sys/build.rs", script);
    project.succeeds(&["build", "front-sys/Cargo.toml"]);
    assert_eq!(bound(&project.inspect("sandboxes/front")), ["add"]);
}
