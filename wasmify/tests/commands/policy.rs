//! `check` as a gate: `[policy]`, all features and all targets.

use crate::project::{ADD_C, ADD_RS, Project, assert_says, expect};

const DENY: &str = "[policy]\nunsandboxed-c = 'deny'\n";

#[test]
fn c_under_any_feature_or_target_fails_the_check_and_has_its_path_named() {
    for dependency in [
        "wrapper.path = 'wrapper'",
        "wrapper = { path = 'wrapper', optional = true }",
        "[target.'cfg(windows)'.dependencies]\nwrapper.path = 'wrapper'",
    ] {
        let project = Project::program("gated", dependency, "fn main() {}");
        project.sys_crate("tiny-sys", ADD_C, ADD_RS);
        let manifest =
            "[package]\nname = 'wrapper'\n[dependencies]\ntiny-sys.path = '../tiny-sys'\n";
        project.write("wrapper/Cargo.toml", manifest);
        project.write("wrapper/src/lib.rs", "");
        project.succeeds(&["check"]);
        project.write("wasmify.toml", DENY);
        project.fails(&["check"], &["outside a sandbox: gated -> wrapper -> tiny-sys"]);

        project.write("wasmify.toml", &format!("{DENY}allow = ['tiny_sys', 'gone-sys']\n"));
        let ran = project.succeeds(&["check"]);
        assert_says(&ran.stdout, &["but that of tiny-sys"]);
        assert_says(&ran.stderr, &["allows `gone-sys`"]);

        project.write("wasmify.toml", &format!("targets = ['x86_64-unknown-linux-gnu']\n{DENY}"));
        let status = i32::from(!dependency.contains("windows"));
        expect(status, project.command(&["check"]).output().unwrap());
    }
}

#[test]
fn an_optional_dependency_that_links_a_patched_library_fails_the_check() {
    let project = Project::program("linking", "tiny-sys.path = 'tiny-sys'", "fn main() {}");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    project.write("wasmify.toml", DENY);
    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    assert_says(&project.succeeds(&["check"]).stdout, &["no C runs outside a sandbox\n"]);

    project.write("wasmify.toml", "");
    project.sys_crate("user-sys", "int twice(int n) { return add(n, n); }", "");
    let patched = "[dependencies]\ntiny-sys.path = '../sandboxes/patched/tiny-sys'\n";
    project.append("user-sys/Cargo.toml", patched);
    project.append("Cargo.toml", "user-sys = { path = 'user-sys', optional = true }\n");
    project.fails(&["check"], &["the C of user-sys 1.2.3", "calls add"]);
}

#[test]
fn c_below_a_crate_that_the_runtime_uses_too_is_found() {
    let dependencies = "tiny-sys.path = 'tiny-sys'\nwasmtime = '48'";
    let project = Project::program("embedding", dependencies, "fn main() {}");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    project.write("wasmify.toml", DENY);
    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    let stderr = expect(1, project.command(&["check"]).output().unwrap()).stderr;
    assert_says(&stderr, &["embedding -> wasmtime -> ", "-> zstd-sys"]);
}

#[test]
fn a_sandbox_that_needs_a_feature_does_not_pass() {
    let main = "#[cfg_attr(feature = \"safe\", wasmify_runtime::sandbox)]\n\
                fn double(n: i32) -> i32 { unsafe { tiny_sys::add(n, n) } }\nfn main() { double(1); }";
    let project =
        Project::program("optional", "tiny-sys.path = 'tiny-sys'\n[features]\nsafe = []", main);
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    project.write("wasmify.toml", DENY);
    project.succeeds(&["init", "--no-verify"]);
    let stderr = expect(1, project.command(&["check"]).output().unwrap()).stderr;
    assert_says(&stderr, &["outside a sandbox: optional -> tiny-sys"]);
}
