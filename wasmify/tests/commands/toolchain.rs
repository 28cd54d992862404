//! `doctor`, and what the compilers make of build scripts and recipes.

use std::fs;

use serde_json::Value;
use wasmparser::{Validator, WasmFeatures};

use crate::project::{ADD_C, ADD_RS, Project, bound, expect};

const BUILD: [&str; 2] = ["build", "./tiny-sys"];

/// Whether the module is valid without these features.
fn does_without(project: &Project, features: WasmFeatures) -> bool {
    let wasm = fs::read(project.path("sandboxes/tiny/module.wasm")).unwrap();
    let usual = WasmFeatures::default() | WasmFeatures::WIDE_ARITHMETIC;
    Validator::new_with_features(usual - features).validate_all(&wasm).is_ok()
}

#[test]
fn doctor_names_what_is_missing_and_installs_nothing_unasked() {
    let project = Project::new();
    let mut doctor = project.command(&["doctor", "--json"]);
    let ran = expect(1, doctor.env("WASMIFY_CACHE_DIR", project.path("cache")).output().unwrap());
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let zig = report["tools"].as_array().unwrap().iter().find(|t| t["name"] == "zig").unwrap();
    assert!(zig["problem"].as_str().unwrap().contains("wasmify doctor --install"));
    assert_eq!(report["ready"], false);
    assert!(project.snapshot("cache").is_empty());
    project.succeeds(&["doctor"]);
}

#[test]
fn nothing_of_the_build_machine_reaches_the_compiler() {
    let project = Project::new();
    let c = "#if defined(FROM_MACHINE) || __has_include(<linux/types.h>) || __has_include(<leak.h>)\n\
             #error the build machine got in\n#endif\nint add(int a, int b) { return a + b; }\n";
    project.sys_crate("tiny-sys", c, ADD_RS);
    project.write("machine/leak.h", "");
    let script = r#"fn main() {
        assert!(std::env::var_os("TINY_LIB_DIR").is_none());
        cc::Build::new().include("/usr/include").flag("-march=native").file("c/tiny.c").compile("t");
        println!("cargo:rustc-link-lib=m");
    }"#;
    project.write("tiny-sys/build.rs", script);
    let mut build = project.command(&BUILD);
    build
        .env("CFLAGS", "-DFROM_MACHINE")
        .env("CPATH", project.path("machine"))
        .env("TINY_LIB_DIR", "/");
    expect(0, build.output().unwrap());
}

#[test]
fn edits_reach_the_compiler_and_only_a_needed_one_can_fail_the_build() {
    let project = Project::new();
    let c =
        "int old_name(int a, int b) { return a + b; }\n#ifdef FAST\n#error half applied\n#endif\n";
    project.sys_crate("tiny-sys", c, ADD_RS);
    let recipe = |find: &str| {
        format!(
            "[recipes.tiny-sys.build]\n\
             edits = [{{ file = 'c/tiny.c', find = '{find}', replace = 'add' }}]\n\
             speed.defines = ['FAST']\n\
             speed.edits = [{{ file = 'c/tiny.c', find = 'gone', replace = '' }}]\n"
        )
    };
    project.write("wasmify.toml", &recipe("old_name"));
    assert!(project.succeeds(&BUILD).stderr.contains("without the recipe's `speed` settings"));
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);
    assert_eq!(project.read("tiny-sys/c/tiny.c"), c);

    project.write("wasmify.toml", &recipe("older_name"));
    project.fails(&BUILD, &["c/tiny.c", "older_name", "occurs 0 times"]);
}

#[test]
fn the_plain_build_has_no_simd() {
    let project = Project::new();
    let c = "void add(int *a, int n) { for (int i = 0; i < n; i++) a[i] += i; }\n";
    project.sys_crate("tiny-sys", c, "pub fn add(a: *mut i32, n: i32);");
    project.succeeds(&BUILD);
    assert!(!does_without(&project, WasmFeatures::SIMD));
    project.write("wasmify.toml", "[recipes.tiny-sys.build]\ntune = false\n");
    project.succeeds(&BUILD);
    assert!(does_without(&project, WasmFeatures::SIMD));
}

#[test]
fn cmake_gets_true_answers_and_a_c_library_no_exceptions() {
    let project = Project::tiny();
    let manifest = project.read("tiny-sys/Cargo.toml").replace("cc = '1'", "cmake = '0.1'");
    project.write("tiny-sys/Cargo.toml", &manifest);
    let script = r#"fn main() {
        println!("cargo:rustc-link-search={}/lib", cmake::build("c").display());
        println!("cargo:rustc-link-lib=static=tiny");
    }"#;
    project.write("tiny-sys/build.rs", script);
    project.write("tiny-sys/c/tool.c", "int fork(void);\nint main(void) { return fork(); }\n");
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(tiny C CXX)\n\
        include(CheckFunctionExists)\n\
        check_function_exists(strdup HAS_STRDUP)\ncheck_function_exists(fork HAS_FORK)\n\
        find_path(SYSTEM_HEADER linux/types.h)\n\
        if(HAS_FORK OR SYSTEM_HEADER OR NOT HAS_STRDUP)\nmessage(FATAL_ERROR wrong)\nendif()\n\
        add_library(tiny tiny.c)\ninstall(TARGETS tiny DESTINATION lib)\n\
        add_executable(tool tool.c)\ntarget_link_libraries(tool tiny)\n";
    project.write("tiny-sys/c/CMakeLists.txt", lists);
    project.succeeds(&BUILD);
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);
    assert!(does_without(&project, WasmFeatures::EXCEPTIONS));
}

#[test]
fn a_script_that_knows_only_linux_gets_its_way() {
    let project = Project::new();
    project.sys_crate("tiny-sys", &format!("extern \"C\" {ADD_C}"), ADD_RS);
    let script = r#"fn main() {
        let [os, target] = ["CARGO_CFG_TARGET_OS", "TARGET"].map(|name| std::env::var(name).unwrap());
        assert!(os == "linux" && target.contains("linux"), "unsupported system {os}");
        cc::Build::new().cpp(true).file("c/tiny.c").compile("tiny");
        println!("cargo:rustc-link-lib=dylib=stdc++");
    }"#;
    project.write("tiny-sys/build.rs", script);
    assert!(project.succeeds(&BUILD).stderr.contains("telling it that this is Linux"));
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);

    project.write("tiny-sys/build.rs", r#"fn main() { unimplemented!("only for Windows") }"#);
    project.fails(&BUILD, &["does not build for WebAssembly", "only for Windows"]);
}

#[test]
fn the_headers_of_a_dependency_stand_in_for_the_system_s() {
    let project = Project::new();
    project.sys_crate(
        "tiny-sys",
        "#include <base.h>\nint add(int a, int b) { return BASE; }",
        ADD_RS,
    );
    project.append("tiny-sys/Cargo.toml", "[dependencies]\nbase-sys = { path = '../base-sys' }\n");
    let manifest = "[package]\nname = 'base-sys'\nversion = '1.0.0'\nlinks = 'base'\n";
    project.write("base-sys/Cargo.toml", manifest);
    let script = r#"fn main() { println!("cargo:include={}", env!("CARGO_MANIFEST_DIR")); }"#;
    project.write("base-sys/build.rs", script);
    project.write("base-sys/src/lib.rs", "");
    project.write("base-sys/base.h", "#define BASE 1\n");
    project.succeeds(&BUILD);
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);
}

#[test]
fn a_build_script_sees_a_stable_rust_with_64_bit_pointers() {
    let project = Project::tiny();
    project.write("tiny-sys/stable.rs", "const _: () = assert!(size_of::<usize>() == 8);");
    project.write("tiny-sys/unstable.rs", "#![feature(never_type)]");
    let script = r#"fn main() {
        let variable = |name| std::env::var(name).unwrap();
        let compiles = |file| {
            let mut rustc = std::process::Command::new(variable("RUSTC"));
            rustc.args([file, "--crate-type=lib", "--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
            rustc.status().unwrap().success()
        };
        assert_eq!(variable("CARGO_CFG_TARGET_POINTER_WIDTH"), "64");
        assert!(compiles("stable.rs") && !compiles("unstable.rs"));
        cc::Build::new().file("c/tiny.c").compile("tiny");
    }"#;
    project.write("tiny-sys/build.rs", script);
    project.append(
        "tiny-sys/Cargo.toml",
        "[target.'cfg(target_pointer_width = \"64\")'.dependencies]\nwide = { path = '../wide' }\n",
    );
    project.write("wide/Cargo.toml", "[package]\nname = 'wide'\nversion = '1.0.0'\n");
    project.write("wide/src/lib.rs", "pub type Number = i32;");
    project.write(
        "tiny-sys/src/lib.rs",
        "extern \"C\" { pub fn add(a: wide::Number, b: i32) -> i32; }",
    );
    project.succeeds(&BUILD);
    assert_eq!(bound(&project.inspect("sandboxes/tiny")), ["add"]);
}
