//! C that needs what a sandbox lacks is named at build time, and the rest of it is bound.

use crate::project::{ADD_C, ADD_RS, Project, Ran, bound};

const C: &str = r#"
#include <dlfcn.h>
#include <fenv.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#define APART __attribute__((noinline))
int fine(void) { return 1; }
static void *work(void *data) { return data; }
APART static int start(void) { pthread_t thread; return pthread_create(&thread, 0, work, 0); }
int pool(void) { return start() + 1; }
APART static int open_socket(void) { return socket(AF_INET, SOCK_STREAM, 0); }
int dial(void) { int on = 1; return setsockopt(open_socket(), SOL_SOCKET, SO_REUSEADDR, &on, 4); }
int call(void) { return open_socket() + 1; }
int serve(void) { return accept(3, 0, 0); }
int split(void) { int status; return waitpid(fork(), &status, 0); }
int load(void) { return dlopen("plugin.so", RTLD_NOW) != 0; }
int up(void) { return fesetround(FE_UPWARD); }
long long wrong(double a, int b) { return a + b; }
"#;

#[test]
fn each_need_is_named_with_its_function_and_what_to_try() {
    let names = ["call", "dial", "fine", "load", "pool", "serve", "split", "up", "wrong"];
    let project = Project::new();
    project.sys_crate(
        "tiny-sys",
        C,
        &names.map(|name| format!("pub fn {name}() -> i32;")).concat(),
    );
    let stderr = project.succeeds(&["build", "./tiny-sys"]).stderr;
    for words in [
        ["`pool`, by way of `start`,", "`pthread_create`", "needs threads", "single-threaded"],
        ["`call`", "`open_socket`", "needs sockets", "networking in Rust"],
        ["`dial`", "`setsockopt`", "needs sockets", "networking in Rust"],
        ["`serve`", "`sock_accept`", "needs sockets", "networking in Rust"],
        ["`split` will get", "`fork`", "needs other processes", "start the program from Rust"],
        ["`load` will get", "`dlopen`", "needs dynamic loading", "compile the plug-in"],
        ["`up` will get", "`fesetround`", "rounding modes", "last digit"],
        ["`wrong` is not bound", "disagrees", "declared as `() -> i32`", "as `(f64, i32) -> i64`"],
    ] {
        let has_all = |line: &str| words.iter().all(|word| line.contains(word));
        assert!(stderr.lines().any(has_all), "no line with {words:?} in:\n{stderr}");
    }
    assert_eq!(stderr.matches("`up`").count(), 1, "{stderr}");
    let report = project.inspect("sandboxes/tiny");
    assert_eq!(bound(&report), ["call", "dial", "fine", "load", "pool", "serve", "split", "up"]);
}

#[test]
fn cxx_that_cannot_compile_without_a_call_names_its_user() {
    let project = Project::new();
    project.write("jobs/jobs.hpp", "int split();");
    project.write("jobs/jobs.cpp", "int split() {\n  return swapcontext(0, 0);\n}\n");
    let words = ["`swapcontext`, which `split` uses, needs the host's", "[recipes.jobs.build]"];
    project.fails(&["build", "./jobs"], &words);
}

#[test]
fn many_wrong_declarations_get_one_warning() {
    let (mut c, mut rust) = (ADD_C.to_owned(), ADD_RS.to_owned());
    for n in 0..10 {
        c += &format!("double f{n}(void) {{ return {n}; }}\n");
        rust += &format!("pub fn f{n}({}) -> i32;", "_: i32,".repeat(n));
    }
    let project = Project::new();
    project.sys_crate("tiny-sys", &c, &rust);
    let Ran { stdout, stderr } = project.succeeds(&["build", "./tiny-sys"]);
    assert!(stderr.contains("10 declarations disagree") && !stderr.contains("`f0`"), "{stderr}");
    assert!(stdout.contains("not bound for other reasons: 2,"), "{stdout}");
}

#[test]
fn the_one_feature_that_bundles_the_library_is_turned_on() {
    let project = Project::tiny();
    project.append("tiny-sys/Cargo.toml", "vendored = []\n");
    let script = r#"fn main() {
        if cfg!(feature = "vendored") { cc::Build::new().file("c/tiny.c").compile("tiny") }
        else { println!("cargo:rustc-link-lib=z") }
    }"#;
    project.write("tiny-sys/build.rs", script);
    let stderr = project.succeeds(&["build", "./tiny-sys"]).stderr;
    assert!(stderr.contains("turning on the feature `vendored`"), "{stderr}");
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);
}

#[test]
fn a_default_feature_that_insists_on_assembly_is_turned_off() {
    let project = Project::tiny();
    project.append("tiny-sys/Cargo.toml", "require-simd = []\ndefault = ['require-simd']\n");
    let script = r#"fn main() {
        assert!(!cfg!(feature = "require-simd"), "no SIMD for this processor");
        cc::Build::new().file("c/tiny.c").compile("tiny");
    }"#;
    project.write("tiny-sys/build.rs", script);
    let stderr = project.succeeds(&["build", "./tiny-sys"]).stderr;
    assert!(stderr.contains("turning off `require-simd`"), "{stderr}");
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);
}
