//! Folders that CMake or a `configure` script builds.

use std::fs;

use crate::project::Project;

const HEADER: (&str, &str) = ("scale/scale.h", "int scale(int);");
const SOURCE: (&str, &str) =
    ("scale/scale.c", "#include \"config.h\"\nint scale(int a) { return a * FACTOR + HAVE_FORK; }");

const CMAKE: &str = r#"
cmake_minimum_required(VERSION 3.15)
project(scale C)
include(CheckFunctionExists)
set(FACTOR 2 CACHE STRING "")
check_function_exists(fork HAVE_FORK)
configure_file(config.h.in config.h)
add_library(scale scale.c)
target_include_directories(scale PRIVATE ${CMAKE_BINARY_DIR})
"#;

const CONFIGURE: &str = r#"#!/bin/sh
factor=2
for option; do case $option in --factor=*) factor=${option#*=} ;; esac; done
printf '#define FACTOR %s\n#define HAVE_FORK 0\n' $factor >config.h
printf 'libscale.a:\n\t%s %s -c scale.c\n\t%s rc $@ scale.o\n' "$CC" "$CFLAGS" "$AR" >Makefile
"#;

#[test]
fn cmake_gives_the_sources_and_the_generated_header_and_takes_options() {
    let project = Project::with(&[
        HEADER,
        SOURCE,
        ("scale/CMakeLists.txt", CMAKE),
        ("scale/config.h.in", "#define FACTOR @FACTOR@\n#cmakedefine01 HAVE_FORK\n"),
        ("scale/unlisted.c", "#error not part of the library"),
    ]);
    assert_eq!(project.build("scale"), ["scale"]);
    assert_eq!(project.call("scale", &[5]), 10);
    project.write("wasmify.toml", b"recipes.scale.build.options = ['-DFACTOR=7']");
    project.build("scale");
    assert_eq!(project.call("scale", &[5]), 35);
    assert_eq!(fs::read_dir(project.path("scale")).unwrap().count(), 5);
}

#[test]
fn configure_runs_on_a_copy_and_takes_options() {
    let project = Project::with(&[HEADER, SOURCE, ("scale/configure", CONFIGURE)]);
    let [_, said] = project.run(0, &["build", "scale", "--out", "out"]);
    assert!(said.contains("configure on a copy of it, outside any sandbox"), "{said}");
    assert_eq!(project.call("scale", &[5]), 10);
    project.write("wasmify.toml", b"recipes.scale.build.options = ['--factor=7']");
    project.build("scale");
    assert_eq!(project.call("scale", &[5]), 35);
    assert!(!project.path("scale/config.h").exists());
}

#[test]
fn nothing_of_the_folder_runs_when_the_recipe_lists_the_sources() {
    let config = ("scale/config.h", "#define FACTOR 3\n#define HAVE_FORK 0\n");
    let project = Project::with(&[HEADER, SOURCE, config]);
    let witness = project.path("ran");
    project.write("scale/configure", format!("touch '{}'", witness.display()).as_bytes());
    project.write("wasmify.toml", b"recipes.scale.build.sources = ['scale.c']");
    project.build("scale");
    assert_eq!((project.call("scale", &[5]), witness.exists()), (15, false));
    project.write("wasmify.toml", b"");
    project.build("scale");
    assert!(witness.exists());
}
