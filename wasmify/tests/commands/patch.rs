//! `patch` and `check`, on the library and the recipe of the walk-through in docs/patch.md.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::project::{Project, expect};

const GUIDE: &str = include_str!("../../../docs/patch.md");

const C: &str = r#"
#include <stdlib.h>
#include <string.h>
typedef struct tally { long words; } tally;
static int calls;
int tally_calls(void) { return ++calls; }
int tally_share(int parts) { return 12 / parts; }
tally *tally_new(void) { return calloc(1, sizeof(tally)); }
void tally_free(tally *t) { free(t); }
long tally_count(const tally *t) { return t->words; }
int tally_feed(tally *t, const char *text, size_t len, void (*found)(void *, const char *, size_t), void *user) {
    if (len > 0 && *text == '!') abort();
    for (size_t start = 0, at = 0; at <= len; at++)
        if (at == len || text[at] == ' ') t->words++, found(user, text + start, at - start), start = at + 1;
    return 0;
}
int tally_report(const tally *t, char *out, size_t room) {
    return room < t->words ? -1 : (memset(out, '|', t->words), t->words);
}
void tally_dump(void *where) {}
"#;

const EXTERNS: &str = "
    pub fn tally_calls() -> i32;
    pub fn tally_share(parts: i32) -> i32;
    pub fn tally_new() -> *mut Tally;
    pub fn tally_free(t: *mut Tally);
    pub fn tally_count(t: *const Tally) -> std::ffi::c_long;
    pub fn tally_feed(t: *mut Tally, text: *const u8, len: usize,
        found: extern \"C\" fn(user: *mut u8, word: *const u8, len: usize), user: *mut u8) -> i32;
    pub fn tally_report(t: *const Tally, out: *mut u8, room: usize) -> i32;
    #[link_name = \"tally_dump\"] pub fn dump(_: *mut u8);";

const MAIN: &str = r#"
use tally_sys::*;
extern "C" fn found(user: *mut u8, word: *const u8, len: usize) {
    let word = unsafe { std::slice::from_raw_parts(word, len) };
    // A callback may call the library.
    print!("{}={} ", String::from_utf8_lossy(word), unsafe { tally_count(user.cast()) });
}
fn main() { unsafe {
    let (t, mut out) = (tally_new(), *b"....");
    print!("{} ", tally_feed(t, b"a bc".as_ptr(), 4, found, t.cast()));
    print!("{} {} ", tally_report(t, out.as_mut_ptr(), 4), String::from_utf8_lossy(&out));
    print!("{} {} ", tally_feed(t, b"!".as_ptr(), 1, found, t.cast()), tally_count(t));
    tally_free(t);
    print!("{} {}", tally_calls(), tally_calls());
    print!(" {:?}", [0, 4].map(|parts| std::panic::catch_unwind(|| tally_share(parts)).ok()));
    #[cfg(feature = "dump")]
    dump(std::ptr::null_mut());
} }
"#;

/// A virtual workspace whose program uses `tally-sys`.
fn project() -> Project {
    let project = Project::new();
    project.sys_crate("tally-sys", C, EXTERNS);
    // It leaves the lock file with the patch, and accepts either of two versions of syn.
    project.append(
        "tally-sys/Cargo.toml",
        "[build-dependencies.bindgen]\nversion = '0.73'\noptional = true\n",
    );
    project.append("tally-sys/src/lib.rs", "pub enum Tally {}\n");
    project.write(
        "Cargo.toml",
        "[workspace] # mine\nmembers = ['app']\nexclude = ['old']\nresolver = '3'\n",
    );
    project.write(
        "app/Cargo.toml",
        "[package]\nname = 'app'\nedition = '2024'\n[features]\ndump = []\n\n\
         [dependencies]\ntally-sys = { path = '../tally-sys' } # the C\n",
    );
    project.write("app/src/main.rs", MAIN);
    let recipe = GUIDE.split("```toml\n").find(|block| block.contains("[recipes.tally-sys"));
    project.write("wasmify.toml", recipe.unwrap().split("```").next().unwrap());
    expect(0, project.cargo(&["generate-lockfile"]));
    project
}

#[test]
fn a_library_is_patched_checked_and_restored() {
    let project = project();
    let manifests = || ["Cargo.toml", "Cargo.lock", "app/Cargo.toml"].map(|it| project.read(it));
    let before = manifests();
    project.succeeds(&["patch", "tally-sys", "--backend", "native"]);
    assert!(project.read("app/Cargo.toml").contains("patched/tally-sys\" } # the C\n"));
    let ran = expect(0, project.cargo(&["run"]));
    assert_eq!(ran.stdout, "a=1 bc=2 0 2 ||.. -1 0 1 1 [None, Some(3)]");
    assert!(ran.stderr.contains("tally_share of tally-sys: sandbox fault: division by zero"));
    let unmapped = expect(101, project.cargo(&["build", "--features", "dump"])).stderr;
    assert!(unmapped.contains("`dump` of tally-sys has no shim: `arg1`: the recipe does not say"));

    project.fails(&["check"], &["`dump` of tally-sys has no shim", "reached from `app::main`"]);

    let check = || {
        project
            .command(&["check", "--no-verify"])
            .env("WASMIFY_CACHE_DIR", project.path("empty"))
            .output()
    };
    assert!(expect(0, check().unwrap()).stdout.contains("tally-sys 1.2.3 runs in a sandbox"));
    let generated = "../sandboxes/patched/tally-sys\"";
    for (file, old, new, complaint) in [
        ("app/Cargo.toml", generated, "../tally-sys\"", "the patch is unused"),
        ("app/Cargo.toml", " } #", ", features = ['extra'] } #", "from [] to [extra]"),
        (
            "app/Cargo.toml",
            "# the C",
            "\nold = { package = 'tally-sys', path = '../old/tally-sys' }",
            "version 0.2.3 runs outside",
        ),
        ("tally-sys/c/tiny.c", "abort()", "exit(1)", "the source of tally-sys has changed"),
        ("wasmify.toml", "fault = 0", "fault = 1", "its recipe or its settings have changed"),
        (
            "sandboxes/patched/tally-sys/src/lib.rs",
            "pub enum",
            "pub  enum",
            "is not as wasmify wrote it",
        ),
    ] {
        project.sys_crate("old/tally-sys", C, EXTERNS);
        project.write(
            "old/tally-sys/Cargo.toml",
            &project.read("old/tally-sys/Cargo.toml").replace("1.2.3", "0.2.3"),
        );
        let (text, lock) = (project.read(file), project.read("Cargo.lock"));
        project.write(file, &text.replace(old, new));
        let stderr = expect(1, check().unwrap()).stderr;
        assert!(stderr.contains(complaint), "{stderr}");
        assert_eq!(project.read("Cargo.lock"), lock);
        project.write(file, &text);
    }

    let (patched, output) = (manifests(), project.snapshot("sandboxes"));
    project.succeeds(&["patch", "tally-sys", "--no-verify"]);
    assert!(manifests() == patched && project.snapshot("sandboxes") == output);
    project.succeeds(&["patch", "--undo", "tally-sys"]);
    assert_eq!(manifests(), before);
    assert!(!project.path("sandboxes").exists());
    project.fails(&["patch", "--undo", "tally-sys"], &["is not patched"]);
}

#[test]
fn what_cannot_be_patched_is_refused_at_once() {
    let project = project();
    project.fails(&["patch", "taly-sys"], &["not among", "nearest name is `tally-sys`"]);
    project.fails(&["patch", "app"], &["is a member"]);

    project.sys_crate("user-sys", "int twice(void) { return tally_calls () * 2; }", "");
    project.append("user-sys/Cargo.toml", "[dependencies]\ntally-sys.path = '../tally-sys'\n");
    project.append("app/Cargo.toml", "user-sys.path = '../user-sys'\n");
    let lock = project.read("Cargo.lock");
    project
        .fails(&["patch", "tally-sys"], &["the C of user-sys 1.2.3", "c/tiny.c calls tally_calls"]);
    assert!(project.read("Cargo.lock") == lock && !project.path("sandboxes").exists());
}

#[test]
fn a_patch_that_is_killed_can_be_finished_and_undone() {
    let project = project();
    let manifests = || ["Cargo.toml", "Cargo.lock", "app/Cargo.toml"].map(|it| project.read(it));
    let before = manifests();
    // This cargo kills its caller at the first query after the manifest has been edited.
    let script = "#!/bin/sh\n\"$REAL\" \"$@\" || exit\n\
                  if grep -q patched \"$MANIFEST\"; then kill -KILL $PPID; fi\n";
    project.write(".bin/cargo", script);
    std::fs::set_permissions(project.path(".bin/cargo"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.path(".bin").display(), std::env::var("PATH").unwrap());
    let patch = ["patch", "tally-sys", "--backend", "native", "--no-verify"];
    for finish in [false, true] {
        let mut killed = project.command(&patch);
        killed.env("PATH", &path).env("REAL", env!("CARGO"));
        let killed = killed.env("MANIFEST", project.path("app/Cargo.toml")).output().unwrap();
        assert_eq!(killed.status.code(), None, "{}", String::from_utf8_lossy(&killed.stderr));
        assert_ne!(manifests(), before);
        if finish {
            project.succeeds(&patch);
            project.succeeds(&["check", "--no-verify"]);
        }
        project.succeeds(&["patch", "--undo", "tally-sys"]);
        assert_eq!(manifests(), before);
    }
}

#[test]
fn a_saved_build_is_used_only_for_its_own_kind_of_crate_and_settings() {
    let project = project();
    let patch = || {
        project.succeeds(&["patch", "tally-sys", "--no-verify"]);
        project.read("sandboxes/patched/tally-sys/src/__wasmify.rs")
    };
    assert!(!patch().contains(".reuse(true)"));
    project.append("wasmify.toml", "[patches.tally-sys]\nreuse = true\n");
    assert!(patch().contains(".reuse(true)"));
    project.succeeds(&["build", "./tally-sys", "--no-default-features", "--out", "safe"]);
    assert!(project.read("safe/src/lib.rs").contains("Sandbox"));
}
