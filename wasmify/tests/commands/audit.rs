//! What `audit` advises, and `patch` without names.

use serde_json::Value;

use crate::project::{ADD_C, ADD_RS, Project, assert_says, expect};

/// The status of each crate with C.
fn statuses(project: &Project) -> Vec<String> {
    let report: Value =
        serde_json::from_str(&project.succeeds(&["audit", "--json"]).stdout).unwrap();
    let with_c =
        report["dependencies"].as_array().unwrap().iter().filter(|it| it["path"].is_array());
    with_c.map(|it| format!("{} {}", it["name"], it["status"]).replace('"', "")).collect()
}

#[test]
fn only_a_recipe_that_fits_makes_a_promise_and_patch_keeps_it() {
    let names = ["fit-sys", "old-sys", "plain-sys", "optional-sys", "tested-sys"];
    let dependencies = "fit-sys.path = 'fit-sys'\nold-sys.path = 'old-sys'\n\
                        plain-sys.path = 'plain-sys'\n\
                        optional-sys = { path = 'optional-sys', optional = true }\n\
                        [dev-dependencies]\ntested-sys.path = 'tested-sys'";
    let main = "mod sums { pub fn double(n: i32) -> i32 { unsafe { plain_sys::add(n, n) } } }\n\
                fn main() { sums::double(1); }";
    let project = Project::program("advised", dependencies, main);
    for name in names {
        let function = name.replace("plain-sys", "add").replace('-', "_");
        project.sys_crate(
            name,
            &ADD_C.replace("add", &function),
            &ADD_RS.replace("add", &function),
        );
    }
    let recipes = "[recipes]\nfit-sys.versions = '1'\nold-sys.versions = '2'\n\
                   optional-sys.versions = '1'\ntested-sys.versions = '1'\n";
    project.write("wasmify.toml", recipes);

    let before = project.contents();
    let expected = ["fit-sys 1.2.3 possible", "old-sys 1.2.3 exposed", "plain-sys 1.2.3 exposed"];
    assert_eq!(statuses(&project), expected);
    let others = ["its recipe is tested with 2", "put `#[sandbox]` on `sums::double`"];
    let text = project.succeeds(&["audit"]).stdout;
    assert!(text.starts_with("C and C++: 0 of 3 sandboxed\n  can be"), "{text}");
    assert_says(&text, &["run `wasmify patch fit-sys`", others[0], others[1]]);
    project.assert_holds(&before);

    let text = project.succeeds(&["patch", "--no-verify"]).stdout;
    assert_says(&text, &["fit-sys 1.2.3 is patched", others[0], others[1]]);
    assert_eq!(statuses(&project), ["fit-sys 1.2.3 sandboxed", expected[1], expected[2]]);
}

#[test]
fn c_that_only_a_sandbox_reaches_is_sandboxed() {
    let double = "fn double(n: i32) -> i32 { helper(n) }\n\
                  fn helper(n: i32) -> i32 { unsafe { wrapper::add(n, n) } }\n";
    let project = Project::program("inside", "wrapper.path = 'wrapper'", "");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    let manifest = "[package]\nname = 'wrapper'\nedition = '2021'\n\
                    [dependencies]\ntiny-sys.path = '../tiny-sys'\n";
    project.write("wrapper/Cargo.toml", manifest);
    project.write("wrapper/src/lib.rs", "pub use tiny_sys::add;\n");
    project.write("src/main.rs", &format!("{double}fn main() {{ double(1); }}"));
    project.write("wasmify.toml", "[functions]\ndouble = {}\n");
    assert_eq!(statuses(&project), ["tiny-sys 1.2.3 exposed"]);
    project.succeeds(&["init", "--no-verify"]);
    assert_eq!(statuses(&project), ["tiny-sys 1.2.3 sandboxed"]);

    let marked = project.read("src/main.rs");
    for on_the_host in [
        "fn other() { unsafe { wrapper::add(1, 2); } }",
        "use wrapper::add as plus; fn other() { unsafe { plus(1, 2); } }",
        "use wrapper::*; fn other() { unsafe { add(1, 2); } }",
        "static PLUS: unsafe extern \"C\" fn(i32, i32) -> i32 = wrapper::add;",
        "fn other() { println!(\"{}\", unsafe { wrapper::add(1, 2) }); }",
        "macro_rules! plus { () => { wrapper::add(1, 2) } } fn other() { unsafe { plus!(); } }",
        "#[cfg(windows)] fn other() { helper(1); }",
        "#[no_mangle] extern \"C\" fn other() { helper(1); }",
    ] {
        project.write("src/main.rs", &format!("{marked}\n{on_the_host}\n"));
        assert_eq!(statuses(&project), ["tiny-sys 1.2.3 exposed"], "{on_the_host}");
    }
    project.write("src/main.rs", &format!("{marked}\n#[cfg(windows)] mod unread;"));
    for unread in ["fn other() { crate::helper(1); }", "use wrapper::add;"] {
        project.write("src/unread.rs", unread);
        assert_eq!(statuses(&project), ["tiny-sys 1.2.3 exposed"], "{unread}");
    }
}

#[test]
fn the_report_fits_a_screen_unless_all_is_asked_for() {
    let names: Vec<_> = (0..30).map(|number| format!("lib{number}-sys")).collect();
    let lines: Vec<_> = names.iter().map(|name| format!("{name}.path = '{name}'")).collect();
    let project = Project::program("crowded", &lines.join("\n"), "fn main() {}");
    names.iter().for_each(|name| project.sys_crate(name, ADD_C, ADD_RS));
    expect(0, project.cargo(&["generate-lockfile"]));

    let text = project.succeeds(&["audit"]).stdout;
    assert!(text.lines().count() <= 24 && text.lines().all(|it| it.len() <= 100), "{text}");
    assert_says(&text, &["0 of 30 sandboxed", "`wasmify audit --all`"]);
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    assert_says(&project.succeeds(&["audit", "--all"]).stdout, &names);
}
