//! Guests with a `.wit` of their own. tests/bindings/wit calls one.

use crate::project::{Project, bound};

const BUILD: &[&str] = &["build", "./guest"];

#[test]
fn mistakes_are_named_until_the_guest_is_right() {
    let project = Project::new();
    project.write(
        "guest/Cargo.toml",
        "[package]\nname = 'guest'\nversion = '1.0.0'\nedition = '2021'\n\
         [lib]\ncrate-type = ['cdylib']\n[dependencies]\nwit-bindgen = '0.60'\n",
    );
    let wit = |item: &str| {
        let text = format!("\u{feff}package a:b;\r\nworld w {{\r\n  {item}\r\n}}\r\n");
        project.write("guest/wit/w.wit", &text);
    };
    let guest = "wit_bindgen::generate!(); struct G; impl Guest for G { fn f() -> u8 { 1 } }";
    project.write("guest/src/lib.rs", guest);

    wit("export f: func() -> byte;");
    project.fails(BUILD, &["w.wit:3:23", "`byte`"]);
    wit("export f: func() -> stream<u8>;");
    project.fails(BUILD, &["w.wit:3:10", "`stream`"]);
    wit("export f: func() -> u8;");
    project.fails(BUILD, &["does not export `f`", "export!"]);
    let allocator = "#[global_allocator] static A: std::alloc::System = std::alloc::System;";
    project.write("guest/src/lib.rs", &format!("{guest} export!(G); {allocator}"));
    project.fails(BUILD, &["has a `#[global_allocator]`", "remove it"]);

    project.write("guest/src/lib.rs", &format!("{guest} export!(G);"));
    project.succeeds(BUILD);
    assert_eq!(bound(&project.inspect("sandboxes/guest")), ["f"]);
    assert_eq!(project.read("sandboxes/guest/wit/w.wit"), project.read("guest/wit/w.wit"));
}

#[test]
fn a_generator_for_32_bit_pointers_is_refused() {
    let project = Project::new();
    let manifest =
        "[package]\nname = 'guest'\nversion = '1.0.0'\n[dependencies]\nwit-bindgen = '0.40'\n";
    project.write("guest/Cargo.toml", manifest);
    project.write("guest/src/lib.rs", "");
    project.write("guest/wit/w.wit", "package a:b; world w { export f: func() -> string; }");
    project.fails(BUILD, &["wit-bindgen 0.40.0", "use version 0.41.0 or later"]);
}
