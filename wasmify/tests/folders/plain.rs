//! Folders with no build system, and a crate that declares nothing.

use std::fs;

use crate::project::Project;

const GEO_H: &str = r#"
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#define ALL (~0u)
#define BIG UINT64_MAX
#define BYTE ((unsigned char)456)
#define HALF ((float)1 / 2)
#define TITLE "geo" "metry"
#define MAGIC "g\0eo"
#define API extern
#define CALL add(1, 2)
struct style { unsigned weight : 3; _Bool slanted : 1; };
/* Adds two numbers, caf@. */
API int add(int a, int b);
int labelled(void) __asm__("other_name");
int missing(struct style *style);
extern int counter, lost;
static inline int twice(int a, int (*unused)(int), struct timespec *also) { return add(a, a); }
inline int thrice(int a) { return 3 * a; }
"#;

const GEO_C: &str = r#"
#include "geo.h"
int counter;
__attribute__((constructor)) static void start(void) { *(volatile int *)&counter += 5; }
int add(int a, int b) { return a + b; }
int labelled(void) { return counter; }
"#;

#[test]
fn a_folder_of_c_needs_no_rust() {
    let project = Project::with(&[
        ("geo/geo.c", GEO_C),
        ("geo/tool.c", "#include <windows.h>\nint main(void) {}\n"),
        ("geo/tests/check.c", "#error not part of the library"),
    ]);
    // A byte order mark, CRLF and Latin-1.
    let header = GEO_H.replace('\n', "\r\n").into_bytes().into_iter();
    let header = header.map(|byte| if byte == b'@' { 0xe9 } else { byte });
    project.write("geo/geo.h", &"\u{feff}".bytes().chain(header).collect::<Vec<u8>>());

    assert_eq!(project.build("geo"), ["add", "labelled", "missing: undefined", "thrice", "twice"]);
    assert_eq!(project.call("add", &[2, 3]), 5);
    assert_eq!(project.call("twice", &[21, 0, 0]), 42);
    assert_eq!(project.call("thrice", &[3]), 9);
    assert_eq!(project.call("labelled", &[]), 5);
    for (name, constant) in [
        ("ALL", Some("u32 4294967295")),
        ("BIG", Some("usize 18446744073709551615")),
        ("BYTE", Some("u8 200")),
        ("HALF", Some("f32 0.5")),
        ("MAGIC", None),
        ("CALL", None),
        ("EOF", None),
    ] {
        assert_eq!(project.constant(name).as_deref(), constant, "{name}");
    }
    let generated = project.generated();
    for word in ["\"geometry\"", "Adds two numbers", "slanted", "fn counter"] {
        assert!(generated.contains(word), "no `{word}` in:\n{generated}");
    }
    assert!(!generated.contains("fn lost"));
    assert_eq!(fs::read_dir(project.path("geo")).unwrap().count(), 4);
}

#[test]
fn a_folder_of_cxx_binds_mangled_and_inline_functions() {
    let header = "
        #define LIMIT static_cast<unsigned short>(-1)
        namespace shapes {
            enum class Kind { None, Round };
            enum class Fill { None = 3 };
            template <class T> T square(T side) { return side * side; }
            struct Pen { int ink; Pen(int ink) : ink(ink) {} ~Pen() { ink = 0; } };
            int area(int side);
            inline int border(int side) { return 4 * side; }
            static inline int half(int side) { return side / 2; }
        }";
    let source = "#include \"shapes.h\"\nint shapes::area(int side) { return square(side); }";
    let project = Project::with(&[("shapes/shapes.h", header), ("shapes/shapes.cpp", source)]);
    assert_eq!(
        project.build("shapes"),
        [
            "shapes_Pen_Pen",
            "shapes_Pen_Pen_destructor",
            "shapes_Pen_clone",
            "shapes_Pen_delete",
            "shapes_Pen_new",
            "shapes_area",
            "shapes_border",
            "shapes_half"
        ]
    );
    assert_eq!(
        ["shapes_area", "shapes_border", "shapes_half"].map(|name| project.call(name, &[6])),
        [36, 24, 3]
    );
    assert_eq!(project.constant("LIMIT").unwrap(), "u16 65535");
    assert!(project.constant("shapes_Fill_None").unwrap().ends_with(" 3"));
}

#[test]
fn a_source_that_another_includes_is_a_fragment_or_a_unit() {
    let project = Project::with(&[
        ("parts/parts.h", "int whole(void), fragment(void), unit(void);"),
        (
            "parts/whole.c",
            "#define N 1\n#include \"fragment.c\"\n#include \"unit.c\"\nint whole(void) { return shared(); }",
        ),
        ("parts/fragment.c", "int fragment(void) { return N + 1; }"),
        (
            "parts/unit.c",
            "static int shared(void) { return 1; }\n#ifndef N\nint unit(void) { return 3; }\n#endif",
        ),
    ]);
    assert_eq!(project.build("parts"), ["fragment", "unit", "whole"]);
    assert_eq!(["whole", "fragment", "unit"].map(|name| project.call(name, &[])), [1, 2, 3]);
}

#[test]
fn the_recipe_names_the_files_of_an_unclear_folder() {
    let project = Project::with(&[
        ("mixed/one/one.h", "#include <step.h>\n#if SCALE\nint scaled(int);\n#endif\n"),
        ("mixed/one/one.c", "#include \"one.h\"\nint scaled(int a) { return a * SCALE + STEP; }"),
        ("mixed/two/two.h", "int other(void);"),
        ("mixed/two/two.c", "#error not wanted"),
        ("shared/step.h", "#define STEP 1\n"),
    ]);
    project.refuses("mixed", &["one/one.h, two/two.h", "[recipes.mixed.build]"]);
    let recipe = "[recipes.mixed.build]\nheaders = ['one/one.h']\nsources = ['one']\n\
                  include = ['../shared']\ndefines = ['SCALE=10']\n";
    project.write("wasmify.toml", recipe.as_bytes());
    assert_eq!(project.build("mixed"), ["scaled"]);
    assert_eq!(project.call("scaled", &[4]), 41);
}

#[test]
fn a_folder_that_cannot_be_built_says_why() {
    let project = Project::with(&[
        ("bare/bare.c", ""),
        ("header/header.h", "int f(void);\nmystery g(void);\n"),
        ("source/source.h", "int f(void);"),
        ("source/source.c", "int f(void) { return nothing; }"),
    ]);
    project.refuses("bare", &["no C or C++ header"]);
    project.refuses("header", &["header.h:2:1: error: unknown type name 'mystery'"]);
    project.refuses("source", &["source.c:1:22: error: use of undeclared identifier 'nothing'"]);
}

#[test]
fn a_crate_that_declares_nothing_is_bound_by_its_header() {
    let manifest =
        "[package]\nname = 'mute-sys'\nversion = '1.0.0'\n[build-dependencies]\ncc = '1'\n";
    let script = r##"fn main() {
        std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.h", "#define MADE 7\n").unwrap();
        cc::Build::new().file("c/mute.c").compile("mute");
    }"##;
    let header = "#include \"made.h\"\nint next(int);\nstatic inline int skip(int a) { return next(a) + MADE; }\n";
    let project = Project::with(&[
        ("mute-sys/Cargo.toml", manifest),
        ("mute-sys/build.rs", script),
        ("mute-sys/src/lib.rs", ""),
        ("mute-sys/c/mute.c", "int next(int a) { return a + 1; }"),
        ("mute-sys/c/mute.h", header),
        ("wasmify.toml", "[recipes.mute-sys.build]\nheaders = ['c/mute.h']\n"),
    ]);
    assert_eq!(project.build("mute-sys"), ["next", "skip"]);
    assert_eq!(project.call("skip", &[1]), 9);
    assert_eq!(project.constant("MADE").unwrap(), "i32 7");
}

#[test]
fn a_header_gives_the_same_bindings_however_it_was_saved() {
    let header = "/* caf@ */\n#define LIMIT \\\n 7\nint add(int a, int b); // na@ve\n\
                  int type(int self, int fn);\nint getX(void);\nint get_x(void);\nint Get_X(void);\n\
                  int list(int world, int u8);\n";
    let source = "int add(int a, int b) { return a + b; }\nint type(int a, int b) { return a - b; }\n\
                  int getX(void) { return 1; }\nint get_x(void) { return 2; }\n\
                  int Get_X(void) { return 3; }\nint list(int a, int b) { return a * b; }\n";
    let latin = |text: &str| text.bytes().map(|it| if it == b'@' { 0xE9 } else { it }).collect();
    let forms: [Vec<u8>; 3] = [
        header.replace('@', "é").into(),
        format!("\u{feff}{}", header.replace('@', "é").replace('\n', "\r\n")).into(),
        latin(header),
    ];
    let project = Project::with(&[("lib/lib.c", source)]);
    for form in forms {
        project.write("lib/lib.h", &form);
        assert_eq!(project.build("./lib"), ["Get_X", "add", "getX", "get_x", "list", "type"]);
        assert_eq!(project.constant("LIMIT").as_deref(), Some("i32 7"));
        assert_eq!([project.call("type", &[5, 3]), project.call("list", &[5, 3])], [2, 15]);
    }
}

#[test]
fn a_single_header_gets_its_source_file() {
    let header = "int triple(int);\n#ifdef TRIPLE_IMPLEMENTATION\n\
                  int triple(int a) { return 3 * a; }\n#endif\n";
    let project = Project::with(&[("triple/triple.h", header)]);
    assert_eq!(project.build("triple"), ["triple"]);
    assert_eq!(project.call("triple", &[5]), 15);
}

#[test]
fn a_constructor_that_is_only_declared_is_not_bound() {
    let header = "struct Stub { Stub(); Stub(const Stub &); int n; };
        struct Base { Base(int n); virtual int get() = 0; };
        int answer();";
    let source = "#include \"stub.hpp\"\nBase::Base(int) {}\nint answer() { return 42; }";
    let project = Project::with(&[("stub/stub.hpp", header), ("stub/stub.cpp", source)]);
    let functions = project.build("stub");
    for name in ["Stub_Stub: ", "Stub_new: ", "Stub_clone: "] {
        assert!(functions.iter().any(|it| it.starts_with(name)), "{name}{functions:?}");
    }
    assert!(functions.contains(&"Base_Base".to_owned()), "{functions:?}");
    assert_eq!(project.call("answer", &[]), 42);
}
