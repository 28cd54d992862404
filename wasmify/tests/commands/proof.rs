//! A command that succeeds leaves a project that builds and links.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use crate::project::{ADD_C, ADD_RS, NATIVE_ONLY, Project, assert_says, expect};

#[test]
fn a_patch_that_would_not_link_changes_nothing() {
    let report = "fn report() { unsafe { gap_sys::dump(std::ptr::null_mut()) } }\n";
    let main = |call| {
        format!("{report}fn main() {{ print!(\"{{}}\", unsafe {{ gap_sys::add(1, 2) }}); {call} }}")
    };
    let project = Project::program("gaps", "gap-sys.path = 'gap-sys'", &main("report()"));
    let c = format!("{ADD_C}void dump(void *where) {{}}\n");
    project.sys_crate("gap-sys", &c, &format!("{ADD_RS} pub fn dump(_: *mut u8);"));
    project.write("wasmify.toml", NATIVE_ONLY);
    expect(0, project.cargo(&["generate-lockfile"]));
    let before = project.contents();

    let lack = ["`dump` of gap-sys has no shim", "reached from `gaps::report`"];
    project.fails(&["patch", "gap-sys"], &["nothing has changed", lack[0], lack[1]]);
    project.assert_holds(&before);
    assert!(!project.path("sandboxes").exists());

    assert_says(
        &project.succeeds(&["patch", "gap-sys", "--no-verify"]).stdout,
        &["not been built"],
    );
    project.fails(&["check"], &lack);
    project.write("src/main.rs", &main(""));
    project.succeeds(&["check"]);
    assert_says(&project.succeeds(&["patch", "gap-sys"]).stdout, &["builds and links"]);
    assert_eq!(expect(0, project.cargo(&["run"])).stdout, "3");
    assert!(project.locked("wasmtime").is_empty());
    assert_says(&project.read("sandboxes/patched/gap-sys/.gitattributes"), &["linguist-generated"]);
}

#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), ignore = "it needs native code")]
fn code_that_wasmtime_makes_ambiguous_gets_the_native_back_end() {
    let main = "fn main() { assert!(3usize == (unsafe { vague_sys::add(1, 2) } as u8).into()); }";
    let project = Project::program("vague", "vague-sys.path = 'vague-sys'", main);
    project.sys_crate("vague-sys", ADD_C, ADD_RS);
    assert_says(&project.succeeds(&["patch", "vague-sys"]).stdout, &["on the native back end"]);
    expect(0, project.cargo(&["run"]));
}

#[test]
fn a_patch_without_any_shim_is_refused() {
    let project = Project::program("bare", "bare-sys.path = 'bare-sys'", "fn main() {}");
    project.sys_crate("bare-sys", "void dump(void *where) {}", "pub fn dump(_: *mut u8);");
    let before = project.contents();
    project.fails(&["patch", "bare-sys"], &["none of the 1 functions", "`#[sandbox]`"]);
    project.assert_holds(&before);
}

#[test]
fn an_entry_that_would_not_compile_changes_nothing() {
    let main = "fn first(at: *const u8) -> u8 { unsafe { *at } }\nfn main() { first(&1); }\n";
    let project = Project::program("pointing", "", main);
    project.write("wasmify.toml", &format!("{NATIVE_ONLY}[functions]\nfirst = {{}}\n"));
    let before = project.contents();
    project.fails(&["init"], &["src/main.rs:1", "raw pointer"]);
    project.assert_holds(&before);
}

#[test]
fn ctrl_c_during_the_build_changes_nothing() {
    let project = Project::program("stopped", "tiny-sys.path = 'tiny-sys'", "fn main() {}");
    project.sys_crate("tiny-sys", ADD_C, ADD_RS);
    // This cargo interrupts its caller in place of building the project.
    let script = "#!/bin/sh\nif [ \"$2\" = --keep-going ]; then kill -INT $PPID; exit 1; fi\n\
                  exec \"$REAL\" \"$@\"\n";
    project.write(".bin/cargo", script);
    fs::set_permissions(project.path(".bin/cargo"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.path(".bin").display(), env::var("PATH").unwrap());
    let before = project.contents();
    let mut patch = project.command(&["patch", "tiny-sys"]);
    let status = patch.env("PATH", path).env("REAL", env!("CARGO")).output().unwrap().status;
    assert_eq!(status.signal(), Some(2));
    project.assert_holds(&before);
}

#[test]
fn a_project_on_the_system_s_library_keeps_that_one_s_defaults() {
    let main = "fn main() { print!(\"{}\", unsafe { strict_sys::add(1, 2) }); }";
    let project = Project::program("defaults", "strict-sys.path = 'strict-sys'", main);
    let c =
        "#ifndef BONUS\n#define BONUS 10\n#endif\nint add(int a, int b) { return a + b + BONUS; }";
    project.sys_crate("strict-sys", c, ADD_RS);
    let recipe =
        "[recipes.strict-sys]\nbuild.features = ['extra']\ndrop-in.system-flags = ['-DBONUS=0']\n";
    project.write("wasmify.toml", &format!("{NATIVE_ONLY}{recipe}"));
    for (features, sum) in [("", "3"), ("strict-sys.features = ['extra']\n", "13")] {
        project.append("Cargo.toml", features);
        project.succeeds(&["patch", "strict-sys", "--no-verify"]);
        assert_eq!(expect(0, project.cargo(&["run"])).stdout, sum);
        project.succeeds(&["patch", "--undo", "strict-sys"]);
    }
}
