//! Building again: no work without a change, and no harm from a build that does not finish.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::project::{Project, Snapshot, expect};

const BUILD: &[&str] = &["build", "tiny-sys"];
const OUT: &str = "sandboxes/tiny";

fn module(project: &Project) -> Vec<u8> {
    std::fs::read(project.path(OUT).join("module.wasm")).unwrap()
}

#[test]
fn only_a_change_causes_work() {
    let project = Project::tiny();
    project.write(
        "tiny-sys/c/tiny.c",
        "#include \"../../k.h\"\nint add(int a, int b) { return a + b + K; }",
    );
    project.write("k.h", "#ifndef K\n#define K 1\n#endif");
    // The script writes into its own folder, and counts its runs where wasmify does not look.
    let script = r#"fn main() {
        println!("cargo:rerun-if-changed=../k.h");
        let runs = std::fs::read_to_string(".count/runs").unwrap();
        std::fs::write(".count/runs", runs + "x").unwrap();
        std::fs::write("generated.h", "").unwrap();
        cc::Build::new().file("c/tiny.c").compile("tiny");
    }"#;
    project.write("tiny-sys/build.rs", script);
    project.write("tiny-sys/.count/runs", "");
    project.succeeds(BUILD);
    assert_eq!(project.read("tiny-sys/.count/runs"), "x", "the C is compiled once");

    let before = project.snapshot("sandboxes");
    let stderr = project.succeeds(BUILD).stderr;
    assert!(stderr.contains("is up to date") && !stderr.contains("Resolving"), "{stderr}");
    assert!(project.snapshot("sandboxes") == before);

    let mut modules = vec![module(&project)];
    for (file, text) in [
        ("k.h", "#ifndef K\n#define K 2\n#endif"),
        ("wasmify.toml", "[recipes.tiny-sys.build]\ndefines = ['K=3']"),
        ("tiny-sys/c/tiny.c", "int add(int a, int b) { return a + b + 4; }"),
    ] {
        project.write(file, text);
        project.succeeds(BUILD);
        assert!(!modules.contains(&module(&project)), "a change to {file} is missed");
        modules.push(module(&project));
    }
    let after = project.snapshot("sandboxes");
    for unchanged in ["tiny/Cargo.toml", ".runtime/src/lib.rs"].map(std::path::Path::new) {
        assert!(after[unchanged] == before[unchanged]);
    }
}

#[test]
fn locked_gives_the_same_bytes_in_another_folder() {
    let projects = [Project::tiny(), Project::tiny()];
    for project in &projects {
        // Both languages put their file names into the module.
        project.append("tiny-sys/c/tiny.c", "const char *file(void) { return __FILE__; }");
        let rust = r#"extern "C" { pub fn file() -> *const u8; pub fn divide(a: i32) -> i32; }
            mod shim { #[no_mangle] extern "C" fn divide(a: i32) -> i32 { 7 / a } }"#;
        project.append("tiny-sys/src/lib.rs", rust);
    }
    let [first, second] = &projects;
    first.succeeds(BUILD);
    for (name, (bytes, _)) in first.snapshot(OUT) {
        let path = second.path(OUT).join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    std::fs::remove_file(second.path(OUT).join("module.wasm")).unwrap();
    let stderr = second.succeeds(&["build", "tiny-sys", "--locked"]).stderr;
    assert!(stderr.contains("Compiling"), "{stderr}");

    let (ours, theirs): (Snapshot, Snapshot) = (first.snapshot(OUT), second.snapshot(OUT));
    assert!(ours.keys().eq(theirs.keys()));
    for (name, (bytes, _)) in &ours {
        assert!(*bytes == theirs[name].0, "{} differs", name.display());
        assert!(!String::from_utf8_lossy(bytes).contains("my projé"), "{}", name.display());
    }

    let manifest = second.read("tiny-sys/Cargo.toml").replace("1.2.3", "1.2.4");
    second.write("tiny-sys/Cargo.toml", &manifest);
    second.fails(&["build", "tiny-sys", "--locked"], &["guest/Cargo.lock does not fit"]);
}

#[test]
fn an_output_survives_failure_and_interruption() {
    let project = Project::tiny();
    project.succeeds(BUILD);
    let (before, old_module) = (project.snapshot("sandboxes"), module(&project));

    project.write("tiny-sys/c/tiny.c", "not C");
    project.fails(BUILD, &["error"]);
    assert!(project.snapshot("sandboxes") == before);

    project.write("tiny-sys/c/tiny.c", "int add(int a, int b) { return a - b; }");
    // Like Ctrl-C, each signal goes to the build's whole process group. SIGINT itself is ignored
    // by the children of a test that runs in the background.
    for (signal, step) in [("-TERM", "Compiling"), ("-KILL", "Linking")] {
        let mut build = project.command(BUILD);
        let mut build = build.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(build.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(step)));
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill "$0" "-$1""#, signal, &build.id().to_string()]);
        assert!(kill.status().unwrap().success());
        assert_eq!(build.wait().unwrap().code(), None);
        assert!(project.snapshot("sandboxes") == before);
    }

    // Two builds at once take turns.
    let spawn = |_| project.command(BUILD).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    for build in [(); 2].map(spawn) {
        expect(0, build.unwrap().wait_with_output().unwrap());
    }
    assert_ne!(module(&project), old_module);
}
