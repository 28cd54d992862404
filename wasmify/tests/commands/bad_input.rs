//! Each mistake ends with a message that names it, and writes nothing.

use crate::project::{ADD_RS, Project, expect};

#[track_caller]
fn refuses(project: &Project, args: &[&str], words: &[&str]) {
    project.fails(&[&["build"], args].concat(), words);
    assert!(!project.path("sandboxes").exists());
}

#[test]
fn unknown_crate() {
    let name = "wasmify-has-no-such-crate-sys";
    refuses(&Project::new(), &[name], &[&format!("no crate named `{name}`")]);
}

#[test]
fn unknown_version() {
    let project = Project::new();
    refuses(&project, &["bzip2-sys@99.0.0"], &["no version 99.0.0 of `bzip2-sys`"]);
    refuses(&project, &["bzip2-sys@newest"], &["`newest` is not an exact version"]);
}

#[test]
fn unknown_feature() {
    let words = ["no feature `extar`", "nearest is `extra`"];
    refuses(&Project::tiny(), &["tiny-sys", "--features", "extar"], &words);
}

#[test]
fn paths_that_are_not_crates() {
    let project = Project::tiny();
    project.write("Cargo.toml", "[workspace]\nmembers = ['tiny-sys']\n");
    refuses(&project, &["./absent"], &["cannot open ./absent"]);
    refuses(&project, &["tiny-sys/build.rs"], &["is a file"]);
    refuses(&project, &["."], &["is a workspace"]);
}

#[test]
fn no_extern_functions() {
    let project = Project::tiny();
    project.write("tiny-sys/build.rs", "fn main() {}");
    project.write("tiny-sys/src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 { a + b }");
    refuses(&project, &["tiny-sys"], &["tiny-sys 1.2.3 declares no `extern` functions"]);
}

#[test]
fn c_that_does_not_compile() {
    let project = Project::tiny();
    for (c, words) in [
        ("int add(int a, int b) {\n return a + c; }", ["tiny.c:2:13: error", "return a + c;"]),
        ("void f(void) { __asm__(\"cpuid\" ::: \"eax\"); }", ["inline assembly", "`f` has code"]),
        (
            "int swap(int a) {\n __asm__(\"bswap %0\" : \"+r\"(a));\n return a; }",
            ["`swap` has", "portable path"],
        ),
        ("#include <sys/sysctl.h>", ["'sys/sysctl.h' file not found", "a sandbox does not have"]),
    ] {
        project.sys_crate("tiny-sys", c, ADD_RS);
        refuses(&project, &["tiny-sys"], &words);
    }
}

#[test]
fn system_library() {
    let project = Project::tiny();
    // With two features that may bundle it, the choice is the user's.
    project.append("tiny-sys/Cargo.toml", "vendored = []\nfrom-source = []\n");
    project.write("tiny-sys/build.rs", r#"fn main() { println!("cargo:rustc-link-lib=z"); }"#);
    refuses(&project, &["tiny-sys"], &["system library", "--features vendored"]);
    project.write("tiny-sys/build.rs", r#"fn main() { panic!("pkg-config found no tiny") }"#);
    refuses(&project, &["tiny-sys"], &["looks for a system library", "--features vendored"]);
    project.write("tiny-sys/build.rs", "fn main() {}");
    refuses(&project, &["tiny-sys"], &["defines none of the functions", "--features vendored"]);
}

#[test]
fn broken_configuration() {
    let project = Project::tiny();
    project.write("wasmify.toml", "[recipes.tiny-sys.build]\n  defins = ['A']\n");
    refuses(&project, &["tiny-sys"], &["wasmify.toml:2:3", "nearest valid key is `defines`"]);
    project.write("other.toml", "[sandboxes.a\n");
    refuses(&project, &["--config", "other.toml"], &["other.toml:1:13"]);
    refuses(&project, &["--config", "absent.toml"], &["cannot read absent.toml"]);
}

#[test]
fn missing_toolchain() {
    let project = Project::tiny();
    let mut build = project.command(&["build", "tiny-sys"]);
    let ran = expect(1, build.env("WASMIFY_CACHE_DIR", project.path("empty")).output().unwrap());
    assert!(ran.stderr.contains("wasmify doctor --install"), "{}", ran.stderr);
}

#[test]
fn requests_that_cannot_be_met() {
    let project = Project::tiny();
    refuses(&project, &[], &["nothing to build"]);
    refuses(
        &project,
        &["tiny-sys", "--locked"],
        &["--locked needs sandboxes/tiny/guest/Cargo.lock"],
    );
    project.fails(&["inspect", "tiny-sys"], &["has no wasmify.json"]);
    project.fails(&["inspect", "absent"], &["is not a folder"]);
}

#[test]
fn wrong_usage() {
    let project = Project::new();
    for args in [&["build", "--out", "x"][..], &["build", "a", "--backend", "x"], &["inspect"], &[]]
    {
        expect(2, project.command(args).output().unwrap());
    }
}

#[test]
fn folders_of_the_user() {
    let project = Project::tiny();
    project.write("mine/Cargo.toml", "mine");
    project.write("other/.runtime/notes", "mine");
    let before = project.snapshot("");
    for (out, words) in [
        ("mine", "mine exists and wasmify did not write it"),
        ("tiny-sys", "did not write it"),
        (".", "did not write it"),
        ("mine/Cargo.toml", "did not write it"),
        ("mine/Cargo.toml/out", "is a file"),
        ("other/out", ".runtime exists and wasmify did not write it"),
    ] {
        refuses(&project, &["tiny-sys", "--out", out], &[words]);
    }
    assert!(project.snapshot("") == before);
}

#[test]
fn files_past_their_limits() {
    let project = Project::new();
    project.write("plain/sum.c", "");
    for (file, mib) in [("plain/sum.h", 16), ("wasmify.toml", 1)] {
        std::fs::File::create(project.path(file)).unwrap().set_len((mib << 20) + 1).unwrap();
        refuses(&project, &["./plain"], &[&format!("{file} is larger than {mib} MiB")]);
    }
}
