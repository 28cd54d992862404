//! `patch` in projects that are laid out in the other ways that cargo allows.

use std::fs;

use crate::project::{ADD_C, ADD_RS, NATIVE_ONLY, Project, assert_says, expect};

const LZ4: &str = "fn main() { print!(\"{}\", unsafe { lz4_sys::LZ4_compressBound(255) }); }";

#[test]
fn vendored_sources_get_what_the_patch_needs() {
    let project = Project::program("vendoring", "lz4-sys = '=1.11.1'", LZ4);
    project.write("wasmify.toml", NATIVE_ONLY);
    project.write(".cargo/config.toml", &expect(0, project.cargo(&["vendor"])).stdout);
    let vendored = project.snapshot("vendor");
    project.succeeds(&["patch"]);
    let now = project.snapshot("vendor");
    assert!(vendored.iter().all(|(name, file)| now.get(name) == Some(file)));
    assert_eq!(expect(0, project.cargo(&["run", "--frozen"])).stdout, "272");
    project.succeeds(&["check"]);

    // This removes the original, which the project no longer uses.
    expect(0, project.cargo(&["vendor"]));
    project.succeeds(&["check"]);
    project.succeeds(&["patch", "--undo", "lz4-sys"]);
    expect(0, project.cargo(&["metadata", "--format-version=1", "--frozen"]));
}

#[test]
fn an_edit_to_a_vendored_crate_reaches_its_guest() {
    let project = Project::program("editing", "lz4-sys = '=1.11.1'", LZ4);
    project.write(".cargo/config.toml", &expect(0, project.cargo(&["vendor"])).stdout);
    project.append("vendor/lz4-sys/liblz4/lib/lz4.c", "#error edited here\n");
    let checksums = project.read("vendor/lz4-sys/.cargo-checksum.json");
    let package = &serde_json::from_str::<serde_json::Value>(&checksums).unwrap()["package"];
    project.write(
        "vendor/lz4-sys/.cargo-checksum.json",
        &format!(r#"{{"files":{{}},"package":{package}}}"#),
    );
    project.fails(&["patch", "lz4-sys", "--no-verify"], &["edited here"]);
}

#[test]
fn a_wildcard_may_list_the_members() {
    let project = Project::tiny();
    project.write("Cargo.toml", "[workspace]\nmembers = ['*']\nresolver = '3'\n");
    let manifest = "[package]\nname = 'member'\n[dependencies]\ntiny-sys.path = '../tiny-sys'\n";
    project.write("member/Cargo.toml", manifest);
    project.write("member/src/lib.rs", "");
    expect(0, project.cargo(&["generate-lockfile"]));
    let before = project.contents();

    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    assert_says(&expect(0, project.cargo(&["tree", "--locked"])).stdout, &["patched/tiny-sys)"]);
    project.succeeds(&["check"]);
    project.succeeds(&["patch", "--undo", "tiny-sys"]);
    project.assert_holds(&before);

    for command in [&["build", "./tiny-sys"][..], &["init", "--no-verify"]] {
        project.succeeds(command);
        expect(0, project.cargo(&["tree"]));
        project.write("Cargo.toml", "[workspace]\nmembers = ['*']\nresolver = '3'\n");
        fs::remove_dir_all(project.path("sandboxes")).unwrap();
    }
}

#[test]
fn a_dependency_of_another_target_is_patched() {
    let dependency =
        "[target.'cfg(target_os = \"macos\")'.dependencies]\ntiny-sys.path = 'tiny-sys'";
    let project = Project::program("elsewhere", dependency, "fn main() {}");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    expect(0, project.cargo(&["generate-lockfile"]));
    let before = project.contents();
    assert_says(&project.succeeds(&["patch", "tiny-sys"]).stdout, &["only another target"]);
    let tree = project.cargo(&["tree", "--locked", "--target=aarch64-apple-darwin"]);
    assert_says(&expect(0, tree).stdout, &["patched/tiny-sys)"]);
    assert_says(&project.succeeds(&["check"]).stdout, &["tiny-sys 1.2.3 runs in a sandbox"]);
    project.succeeds(&["patch", "--undo", "tiny-sys"]);
    project.assert_holds(&before);
}

#[test]
fn one_crate_on_disk_may_use_another() {
    let main =
        "fn main() { unsafe { print!(\"{} {}\", upper_sys::twice(4), lower_sys::add(1, 2)) } }";
    let dependencies = "lower-sys.path = 'lower-sys'\nupper-sys.path = 'upper-sys'";
    let project = Project::program("layered", dependencies, main);
    project.sys_crate("lower-sys", ADD_C, ADD_RS);
    let twice = "int add(int, int);\nint twice(int n) { return add(n, n); }\n";
    project.sys_crate("upper-sys", twice, "pub fn twice(n: i32) -> i32;");
    project.write(
        "upper-sys/build.rs",
        &project.read("upper-sys/build.rs").replace("\"tiny\"", "\"upper\""),
    );
    project.append("upper-sys/src/lib.rs", "extern crate lower_sys;\n");
    project.append("upper-sys/Cargo.toml", "[dependencies]\nlower-sys.path = '../lower-sys'\n");
    project.write("wasmify.toml", NATIVE_ONLY);
    expect(0, project.cargo(&["generate-lockfile"]));
    let before = project.contents();

    project.succeeds(&["patch", "lower-sys", "upper-sys"]);
    assert_eq!(expect(0, project.cargo(&["run"])).stdout, "8 3");
    project.succeeds(&["check"]);
    assert_eq!(project.succeeds(&["update"]).stdout, "Everything is up to date\n");
    project.succeeds(&["patch", "--undo", "lower-sys", "upper-sys"]);
    project.assert_holds(&before);

    project.succeeds(&["patch", "upper-sys", "--no-verify"]);
    project.succeeds(&["patch", "lower-sys", "--no-verify"]);
    project.succeeds(&["check"]);
    project.succeeds(&["patch", "--undo", "upper-sys", "lower-sys"]);
    project.assert_holds(&before);
}

#[test]
fn undo_finishes_what_was_begun_by_hand() {
    let project = Project::program("undoing", "lz4-sys = '=1.11.1'", LZ4);
    project.write("wasmify.toml", NATIVE_ONLY);
    expect(0, project.cargo(&["generate-lockfile"]));
    let before = project.contents();
    project.succeeds(&["patch", "lz4-sys", "--no-verify"]);
    let manifest = project.read("Cargo.toml");
    let kept = manifest.split_inclusive('\n').filter(|line| !line.contains("sandboxes/patched"));
    project.write("Cargo.toml", &kept.collect::<String>());
    project.fails(&["check"], &["the patch is unused"]);
    project.succeeds(&["patch", "--undo", "lz4-sys"]);
    project.assert_holds(&before);
}

#[test]
fn a_native_only_workspace_locks_no_part_of_wasmtime() {
    let project =
        Project::program("light", "tiny-sys.path = 'tiny-sys'\n[workspace]", "fn main() {}");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    project.write("wasmify.toml", "backend = 'native'\n");
    let manifest = project.read("Cargo.toml");
    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    assert!(!project.locked("wasmtime").is_empty());
    project.write("wasmify.toml", NATIVE_ONLY);
    project.succeeds(&["update"]);
    let lock = project.read("Cargo.lock");
    assert!(!lock.contains("wasmtime") && !lock.contains("cranelift"), "{lock}");
    project.succeeds(&["check"]);
    project.succeeds(&["patch", "--undo", "tiny-sys"]);
    assert_eq!(project.read("Cargo.toml"), manifest);
}
