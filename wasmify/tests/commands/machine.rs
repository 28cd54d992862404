//! A full disk and a damaged cache. Kills and builds at once are in `rebuilding` and `patch`.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use crate::project::{ADD_RS, Project, expect};

/// Builds onto a small file system of its own, fills that, and builds a changed library.
const FULL_DISK: &str = r#"
    mount -t tmpfs -o size=8m none disk || exit 77
    build() { "$0" build tiny-sys --backend native --out disk/tiny; }
    build 2>/dev/null && cp -R disk before || exit 2
    cat /dev/zero >disk/filler 2>/dev/null
    echo 'int add(int a, int b) { return a - b; }' >tiny-sys/c/tiny.c
    build
    [ $? = 1 ] || exit 3
    rm disk/filler
    diff -r before disk >&2 || exit 4
    build && ! cmp -s before/tiny/module.wasm disk/tiny/module.wasm"#;

#[test]
fn a_full_disk_is_named_and_leaves_the_old_output() {
    let project = Project::tiny();
    fs::create_dir(project.path("disk")).unwrap();
    let unshared = |args: &[&str]| {
        let mut unshare = Command::new("unshare");
        unshare
            .current_dir(project.path(""))
            .args(["--map-root-user", "--mount"])
            .args(args)
            .output()
    };
    let ran = unshared(&["true"])
        .ok()
        .filter(|ran| ran.status.success())
        .map(|_| unshared(&["sh", "-c", FULL_DISK, env!("CARGO_BIN_EXE_wasmify")]).unwrap());
    let Some(ran) = ran.filter(|ran| ran.status.code() != Some(77)) else {
        let why = "this machine gives a user no file system of their own";
        assert!(!std::env::var("CI").is_ok_and(|it| it == "true"), "{why}");
        return eprintln!("skipped: {why}");
    };
    let stderr = expect(0, ran).stderr;
    assert!(stderr.contains("cannot write") && stderr.contains("No space left"), "{stderr}");
}

#[test]
fn damaged_and_foreign_entries_of_the_cache_are_made_again() {
    // The cache is shared with other tests, so this library's code and name are its own.
    let (project, start) = (Project::new(), SystemTime::now());
    let stamp = start.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_nanos() as u32;
    let (name, c) =
        (format!("c{stamp}-sys"), format!("int add(int a, int b) {{ return a + {stamp}u; }}"));
    project.sys_crate(&name, &c, ADD_RS);
    let build = ["build", &name, "--out", "out", "--backend", "native"];
    project.succeeds(&build);
    let good = project.snapshot("out");
    let code = good[&PathBuf::from("compiled/code.rs")].0.clone();
    let symbol = String::from_utf8(code).unwrap().split('"').nth(1).unwrap().to_owned();
    let mark = symbol.rsplit('_').next().unwrap().as_bytes();

    let doctor = project.succeeds(&["doctor", "--json"]).stdout;
    let doctor: serde_json::Value = serde_json::from_str(&doctor).unwrap();
    let cache = PathBuf::from(doctor["cache"].as_str().unwrap());
    let files = |folder: PathBuf| {
        let files = walkdir::WalkDir::new(folder).into_iter().flatten();
        files.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path)
    };
    let is_new =
        |path: &PathBuf| path.metadata().and_then(|it| it.modified()).is_ok_and(|it| it >= start);
    let is_ours =
        |path: &PathBuf| fs::read(path).is_ok_and(|it| it.windows(mark.len()).any(|it| it == mark));
    let objects: Vec<_> = files(cache.join("native")).filter(is_new).filter(is_ours).collect();
    let builds = fs::read_dir(cache.join("builds")).unwrap().flatten();
    let builds = builds.filter(|it| it.file_name().to_string_lossy().starts_with(&name));
    let results: Vec<_> =
        builds.flat_map(|it| files(it.path())).filter(|it| it.ends_with("module.wasm")).collect();
    assert!(objects.len() >= 3 && !results.is_empty(), "{objects:?} {results:?}");

    fs::copy(&objects[0], &objects[1]).unwrap();
    fs::write(&objects[2], "").unwrap();
    for file in results.iter().chain([&objects[0]]) {
        let mut bytes = fs::read(file).unwrap();
        bytes[100] ^= 1;
        fs::write(file, bytes).unwrap();
    }
    assert!(project.succeeds(&build).stderr.contains("native code"));
    assert!(project.snapshot("out") == good);
}
