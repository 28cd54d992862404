//! What the shims of a patched crate let its library do to the caller's callbacks and fields.

use std::process::Command;

use crate::project::{Project, expect};

const C: &str = r#"
#include <stdlib.h>
typedef struct bell { void (*ring)(void *); void *user; } bell;
typedef struct size { int width, area; } size;
bell *bell_new(void) { return calloc(1, sizeof(bell)); }
int bell_wire(bell *b, void (*ring)(void *), void *user) { b->ring = ring, b->user = user; return 0; }
int bell_push(bell *b) { b->ring(b->user); return 0; }
int bell_test(const bell *b) { b->ring(b->user); return 0; }
int bell_look(const bell *b) { b->ring(b->user); return 0; }
void bell_free(bell *b) { b->ring(b->user); free(b); }
int measure(size *s, int widen) { s->width += widen; s->area = s->width * s->width; return 0; }
"#;

const EXTERNS: &str = "
    pub fn bell_new() -> *mut Bell;
    pub fn bell_wire(b: *mut Bell, ring: extern \"C\" fn(user: *mut u8), user: *mut u8) -> i32;
    pub fn bell_push(b: *mut Bell) -> i32;
    pub fn bell_test(b: *const Bell) -> i32;
    pub fn bell_look(b: *const Bell) -> i32;
    pub fn bell_free(b: *mut Bell);
    pub fn measure(s: *mut Size, widen: i32) -> i32;";

const TYPES: &str =
    "pub enum Bell {}\n#[repr(C)] pub struct Size { pub width: i32, pub area: i32 }\n";

const RECIPE: &str = r#"
backend = "native"

[recipes.bell-sys.drop-in]
handles.Bell.free = "bell_free"
statuses.negative = { failed = "return < 0", fault = -1 }
structs.Size.fields.width = "in"

[recipes.bell-sys.drop-in.functions]
bell_new.returns.handle = "Bell"
bell_push.status = "negative"
bell_look.status = "negative"
bell_test = { status = "negative", calls-back = true }
measure = { status = "negative", args.s = "in-out" }

[recipes.bell-sys.drop-in.functions.bell_wire]
status = "negative"
args.user = { is = "context", kept-by = "b" }
args.ring = { is = "callback", kept-by = "b", args.user = "context" }
"#;

const MAIN: &str = r#"
use bell_sys::*;
extern "C" fn ring(user: *mut u8) { unsafe { *user += 1 } }
fn main() { unsafe {
    for call in [|b| bell_push(b), |b| bell_test(b), |b| bell_look(b)] as [fn(*mut Bell) -> i32; 3] {
        let (bell, mut rings) = (bell_new(), 0);
        bell_wire(bell, ring, &raw mut rings);
        let status = call(bell);
        bell_free(bell);
        println!("{status} after {rings} rings");
    }
    for widen in [0, 1] {
        let mut size = Size { width: 3, area: 0 };
        println!("{}: {} wide, {} in all", measure(&mut size, widen), size.width, size.area);
    }
} }
"#;

#[test]
fn a_library_from_git_cannot_call_back_unasked_or_change_its_caller_s_fields() {
    let project = Project::new();
    project.sys_crate("bell-sys", C, EXTERNS);
    project.append("bell-sys/src/lib.rs", TYPES);
    let commit =
        "git init -q && git add . && git -c user.name=test -c user.email= commit -qm first";
    let mut git = Command::new("sh");
    expect(0, git.current_dir(project.path("bell-sys")).args(["-c", commit]).output().unwrap());
    let manifest = format!(
        "[package]\nname = 'ringer'\nedition = '2024'\n[dependencies]\nbell-sys.git = 'file://{}'\n",
        project.path("bell-sys").display()
    );
    project.write("Cargo.toml", &manifest);
    project.write("src/main.rs", MAIN);
    project.write("wasmify.toml", RECIPE);
    expect(0, project.cargo(&["generate-lockfile"]));

    project.succeeds(&["patch", "bell-sys"]);
    project.succeeds(&["check"]);
    let expected = "0 after 1 rings\n0 after 1 rings\n-1 after 0 rings\n\
                    0: 3 wide, 9 in all\n-1: 3 wide, 0 in all\n";
    assert_eq!(expect(0, project.cargo(&["run"])).stdout, expected);
    project.succeeds(&["patch", "--undo", "bell-sys"]);
    assert_eq!(project.read("Cargo.toml"), manifest);
}
