//! A program on the native back end.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::path::Path;
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::project::{ADD_C, ADD_RS, Project, assert_says, expect};

const MANIFEST: &str = r#"
[package]
name = "native-program"
edition = "2024"
[workspace]
[dependencies]
one-sandbox = { path = "sandboxes/one" }
two-sandbox = { path = "sandboxes/two" }
"#;

const MAIN: &str = r#"
fn main() -> one_sandbox::Result<()> {
    let (mut one, mut two) = (one_sandbox::Sandbox::new()?, two_sandbox::Sandbox::new()?);
    println!("{} {}", one.add(1, 2)?, two.add(3, 4)?);
    println!("{}", two.peek(-4).unwrap_err());
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let made_at_run_time = |line: &&str| line.contains("xp ") && !line.contains(['/', '[']);
    println!("{} executable mappings", maps.lines().filter(made_at_run_time).count());
    Ok(())
}
"#;

#[test]
fn two_modules_link_into_a_program_without_wasmtime_or_a_jit() {
    let project = Project::new();
    let c = format!("{ADD_C} int peek(int at) {{ return *(int *)at; }}");
    project.sys_crate("tiny-sys", &c, &format!("{ADD_RS} pub fn peek(at: i32) -> i32;"));
    let config = "backend = 'native'\n[sandboxes]\none.path = 'tiny-sys'\ntwo.path = 'tiny-sys'";
    project.write("wasmify.toml", config);
    project.succeeds(&["build"]);
    assert_eq!(project.inspect("sandboxes/one")["backend"], "native");

    project.write("Cargo.toml", MANIFEST);
    project.write("src/main.rs", MAIN);
    let run_cargo = |args: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("native"));
        cargo.current_dir(project.path("")).args(args).output().unwrap()
    };
    let cargo = |args: &[&str]| expect(0, run_cargo(args));
    let ran = cargo(&["run", "--quiet"]);
    let lines: Vec<_> = ran.stdout.lines().collect();
    assert_eq!([lines[0], lines[2]], ["3 7", "0 executable mappings"]);
    assert!(lines[1].contains("out of bounds (in peek)"), "{}", lines[1]);
    assert_eq!(ran.stderr, "");

    let has_wasmtime = |target| cargo(&["tree", "--target", target]).stdout.contains("wasmtime");
    assert!(
        !has_wasmtime("x86_64-unknown-linux-gnu") && !has_wasmtime("x86_64-unknown-linux-musl")
    );
    assert!(has_wasmtime("aarch64-apple-darwin"));

    let code = project.read("sandboxes/one/compiled/code.rs");
    let (_, after_edition) = code.split_once(' ').unwrap();
    let later = format!("wasmify_runtime::__code!(99 {after_edition}");
    project.write("sandboxes/one/compiled/code.rs", &later);
    let stderr = expect(101, run_cargo(&["build"])).stderr;
    assert!(stderr.contains("generated for edition 99 of the runtime's interface"), "{stderr}");
    project.write("sandboxes/one/compiled/code.rs", &code);

    // The verifier needs no toolchain, and is not fooled by a record that agrees with the file.
    let check =
        || project.command(&["check"]).env("WASMIFY_CACHE_DIR", project.path("empty")).output();
    assert_says(&expect(0, check().unwrap()).stdout, &["native code of 2 modules is verified"]);
    let mut libraries = project.path("sandboxes/one/compiled/x86_64-linux").read_dir().unwrap();
    let library = libraries.next().unwrap().unwrap().path();
    let (whole, record) =
        (std::fs::read(&library).unwrap(), project.read("sandboxes/one/wasmify.json"));
    let mut broken = whole.clone();
    let through_gs = whole.windows(3).position(|it| it == [0x65, 0x67, 0x8b]).unwrap();
    broken[through_gs] = 0x90;
    let [old, new] = [&whole, &broken].map(|it| format!("{:x}", Sha256::digest(it)));
    assert!(record.contains(&old));
    project.write("sandboxes/one/wasmify.json", &record.replace(&old, &new));
    std::fs::write(&library, broken).unwrap();
    let words = ["the verifier refuses sandboxes/one/compiled", "may leave the guest's memory"];
    assert_says(&expect(1, check().unwrap()).stderr, &words);
    project.write("sandboxes/one/wasmify.json", &record);
    std::fs::write(&library, whole).unwrap();

    // The same folder takes the other back end, and keeps nothing of this one.
    project.succeeds(&["build", "--backend", "cranelift"]);
    assert!(!project.path("sandboxes/one/build.rs").exists());
    assert!(!project.path("sandboxes/one/compiled/x86_64-linux").exists());
}
