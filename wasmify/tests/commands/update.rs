//! `update`, and the commands that cause one. `scripts/test-api` has the real files of a release.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::project::{ADD_C, ADD_RS, Project, expect};

const APP: &str = "[package]\nname = 'app'\nedition = '2024'\n";
const NATIVE: &str = "backend = 'native'\n";

fn build(project: &Project, args: &str) {
    project.succeeds(&format!("build {args}").split(' ').collect::<Vec<_>>());
}

/// Leaves in each record only what those for edition 1 of the runtime's interface have.
fn age(project: &Project) {
    for (name, bytes) in project.contents().iter().filter(|it| it.0.ends_with("wasmify.json")) {
        let mut record: BTreeMap<String, Value> = serde_json::from_slice(bytes).unwrap();
        record.retain(|key, _| key != "request" && key != "interface");
        record.insert("runtime".to_owned(), "another".into());
        project.write(name.to_str().unwrap(), &serde_json::to_string(&record).unwrap());
    }
}

fn add_folder(project: &Project, folder: &str) {
    project.write(&format!("{folder}/sum.h"), "int sum(int a, int b);\n");
    project.write(&format!("{folder}/sum.c"), &ADD_C.replace("add", "sum"));
}

#[test]
fn a_project_without_generated_files_has_nothing_to_update() {
    let project = Project::tiny();
    let before = project.contents();
    assert!(project.succeeds(&["update"]).stdout.contains("nothing to update"));
    project.assert_holds(&before);
}

#[test]
fn each_crate_is_made_again_as_it_was_asked_for() {
    let project = Project::tiny();
    project.write("Cargo.toml", &format!("{APP}[workspace]\n"));
    project.write("src/lib.rs", "");
    project.write("wasmify.toml", "[sandboxes.named]\npath = 'tiny-sys'\nbackend = 'native'\n");
    project.write("other/recipes.toml", "[recipes.plain.build]\ndefines = ['sum=plus']\n");
    add_folder(&project, "c/plain");
    // A folder of the same name is not the source.
    project.write("a/plain/sum.h", "");
    project.succeeds(&["build"]);
    build(&project, "tiny-sys --out deep/er --features extra --no-default-features");
    build(&project, "tiny-sys --out public --backend native --publishable");
    build(&project, "c/plain --backend native --config other/recipes.toml");
    project.write("sandboxes/plain/NOTES", "mine");
    let before = project.contents();

    age(&project);
    project.fails(&["check"], &["run `wasmify update`"]);
    let mut from_below = project.command(&["update"]);
    let stdout = expect(0, from_below.current_dir(project.path("src")).output().unwrap()).stdout;
    assert!(stdout.contains("Updated ../deep/er\n"), "{stdout}");
    project.assert_holds(&before);
    project.succeeds(&["check"]);

    let times = project.snapshot("");
    assert_eq!(project.succeeds(&["update"]).stdout, "Everything is up to date\n");
    assert!(project.snapshot("") == times);
}

#[test]
fn versions_stay_where_newer_ones_would_do() {
    let project = Project::tiny();
    let manifest = project.read("tiny-sys/Cargo.toml") + "[dependencies]\ncfg-if = '=1.0.0'\n";
    project.write("tiny-sys/Cargo.toml", &manifest);
    build(&project, "tiny-sys --backend native");
    let lock = project.read("sandboxes/tiny/guest/Cargo.lock");
    project.write("tiny-sys/Cargo.toml", &manifest.replace("=1.0.0", "1"));
    age(&project);
    assert!(project.succeeds(&["update"]).stdout.contains("Updated sandboxes/tiny\n"));
    assert_eq!(project.read("sandboxes/tiny/guest/Cargo.lock"), lock);
}

#[test]
fn what_a_record_lacks_is_asked_for_before_anything_is_built() {
    let (project, far) = (Project::new(), Project::new());
    add_folder(&far, "far/plain");
    let source = far.path("far/plain").display().to_string();
    let recipe = "[recipes.plain.build]\ndefines = ['sum=plus']\n";
    far.write("recipes.toml", recipe);
    let config = far.path("recipes.toml").display().to_string();
    project.succeeds(&["build", &source, "--backend", "native", "--config", &config]);
    let module = fs::read(project.path("sandboxes/plain/module.wasm")).unwrap();
    // Today's record names both.
    project.succeeds(&["update"]);

    age(&project);
    let before = project.contents();
    let stderr = expect(1, project.command(&["update"]).output().unwrap()).stderr;
    assert!(stderr.starts_with("error: cannot update sandboxes/plain: its source"), "{stderr}");
    project.assert_holds(&before);

    add_folder(&project, "plain");
    project.fails(&["update"], &["a recipe that no file of the project has", "[recipes.plain]"]);
    fs::remove_dir_all(project.path("plain")).unwrap();
    let entry = stderr.split_once("try again:\n").unwrap().1;
    project.write("wasmify.toml", &(entry.replace("THE SOURCE'S FOLDER", &source) + recipe));
    project.succeeds(&["update"]);
    assert!(fs::read(project.path("sandboxes/plain/module.wasm")).unwrap() == module);
}

#[test]
fn a_command_that_moves_the_runtime_updates_the_rest() {
    let project = Project::tiny();
    project
        .write("Cargo.toml", &format!("{APP}[workspace]\nexclude = ['tiny-sys', 'sandboxes']\n"));
    project.append("Cargo.toml", "[dependencies]\ntiny-sys.path = 'tiny-sys'\n");
    project.write("src/lib.rs", "");
    project.write("wasmify.toml", NATIVE);
    add_folder(&project, "plain");
    build(&project, "./plain");
    let record = project.read("sandboxes/plain/wasmify.json");
    for command in [
        &["build", "./tiny-sys"][..],
        &["patch", "tiny-sys", "--no-verify"],
        &["init", "--no-verify"],
    ] {
        age(&project);
        project.succeeds(command);
        assert!(project.read("sandboxes/plain/wasmify.json") == record, "{command:?}");
        project.succeeds(&["check"]);
    }

    age(&project);
    project.append("wasmify.toml", "[functions]\nabsent = {}\n");
    let before = project.contents();
    project.fails(&["init"], &["names nothing"]);
    project.assert_holds(&before);
}

#[test]
fn a_failure_or_a_kill_changes_nothing() {
    let project = Project::tiny();
    let workspace = "[workspace]\nexclude = ['helper', 'sandboxes', 'tiny-sys', 'uses-sys']\n";
    let dependencies = "[dependencies]\ntiny-sys.path = 'tiny-sys'\nhelper.path = 'helper'\n";
    project.write("Cargo.toml", &format!("{APP}{workspace}{dependencies}"));
    project.write("src/lib.rs", "");
    project.write("helper/Cargo.toml", &APP.replace("app", "helper"));
    project.write("helper/src/lib.rs", "pub fn one() -> u8 { 1 }\n");
    project.write("wasmify.toml", &format!("{NATIVE}[crates]\nhelper = {{}}\n"));
    // This source needs the new runtime before the project has it.
    project.sys_crate("uses-sys", ADD_C, ADD_RS);
    let exchange = "[dependencies]\nwasmify-exchange.path = '../sandboxes/.runtime/exchange'\n";
    project.append("uses-sys/Cargo.toml", exchange);
    build(&project, "./uses-sys");
    project.succeeds(&["patch", "tiny-sys", "--no-verify"]);
    project.succeeds(&["init", "--no-verify"]);
    let current = project.contents();
    age(&project);
    fs::remove_file(project.path("sandboxes/.runtime/exchange/src/lib.rs")).unwrap();

    project.write("uses-sys/c/tiny.c", "#error broken");
    let before = project.contents();
    project.fails(&["update"], &["cannot update sandboxes/uses", "broken"]);
    project.assert_holds(&before);
    project.write("uses-sys/c/tiny.c", ADD_C);

    // Whenever the tool waits for cargo, this notes the files that a kill would leave.
    let tools = Project::new();
    let script = "#!/bin/sh\n\"$REAL\" \"$@\"; status=$?\n\
                  find \"$PROJECT\" -type f -exec cksum {} + | sort | cksum >>\"$STATES\"\n\
                  if [ \"$1\" = \"$KILL_AT\" ]; then kill -KILL $PPID; fi\nexit $status\n";
    tools.write("cargo", script);
    fs::set_permissions(tools.path("cargo"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", tools.path("").display(), std::env::var("PATH").unwrap());
    let update = |kill_at| {
        let mut update = project.command(&["update"]);
        update.env("PATH", &path).env("REAL", env!("CARGO")).env("KILL_AT", kill_at);
        update.env("PROJECT", project.path("")).env("STATES", tools.path("states"));
        update.output().unwrap()
    };
    let before = project.contents();
    assert_eq!(update("check").status.code(), None);
    project.assert_holds(&before);
    expect(0, update("nothing"));
    project.assert_holds(&current);
    expect(0, update("nothing"));
    let states = tools.read("states");
    let is_whole = |state| states.starts_with(state) || states.trim_end().ends_with(state);
    assert!(states.lines().all(is_whole), "{states}");
}
