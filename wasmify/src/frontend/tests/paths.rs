use super::{layout, read, read_crates, signature};

const LIBC: &str = "
    pub use self::wasi::*;
    mod wasi { pub type time_t = i64; pub type c_long = i64;
               #[repr(C)] pub struct timespec { pub tv_sec: time_t, pub tv_nsec: c_long } }";

#[test]
fn imports_are_followed_through_renames_globs_and_cycles() {
    let interface = read(
        r#"
        pub mod a { pub use crate::b::*; pub use super::c::{self as see, Deep as Renamed}; use std::ffi::c_long as Word; }
        pub mod b { pub use crate::a::*; pub type Word = u16; }
        mod c { #[repr(C)] pub struct Deep(pub u8); pub use self::Loop2 as Loop1; pub use self::Loop1 as Loop2; }
        use a::*;
        use std::os::raw;
        extern "C" { fn f(a: Renamed, b: see::Deep, c: Word, d: raw::c_long); fn g(a: c::Loop1); }
        "#,
    );
    assert_eq!(signature(&interface, "f"), "(Deep, Deep, Word, Long) void");
    assert!(signature(&interface, "g").contains("cannot find the type `c::Loop1`"));
    assert_eq!(interface.types["Deep"].path.as_ref().unwrap(), &["a", "Renamed"]);
}

#[test]
fn paths_of_the_2015_edition_start_at_the_root() {
    let source = r#"
        extern crate libc as c;
        pub type Id = c::c_uint;
        mod ffi { use Id; use c::size_t; extern { fn f(a: Id, b: size_t, c: ::Id, d: ::std::os::raw::c_char); } }
    "#;
    let (interface, _) = read_crates(2015, &[("root", source), ("libc", LIBC)]);
    assert_eq!(signature(&interface, "f"), "(Id, Size, Id, Char) void");
}

#[test]
fn a_dependency_is_expanded_only_when_needed() {
    let plain = r#"use libc::*; extern "C" { fn f(a: c_long, b: Option<&u32>, c: libc::size_t); }"#;
    let (interface, expanded) = read_crates(2021, &[("root", plain), ("libc", LIBC)]);
    assert_eq!(signature(&interface, "f"), "(Long, &U32, Size) void");
    assert_eq!(expanded, ["root"]);

    let needy = r#"use libc::*; extern "C" { fn f(a: *mut timespec); }"#;
    let (interface, expanded) =
        read_crates(2021, &[("root", needy), ("libc", LIBC), ("other", "")]);
    assert_eq!(layout(&interface, "timespec"), "tv_sec: time_t @0, tv_nsec: Long @8 = 16/8");
    assert_eq!(interface.types["timespec"].path, None);
    assert_eq!(expanded, ["root", "libc"]);
}

#[test]
fn a_crate_that_only_re_exports_declares_what_it_re_exports() {
    let inner =
        r#"#[repr(C)] pub struct S(pub u8); pub const N: u8 = 1; extern "C" { pub fn f(s: S); }"#;
    let (interface, _) = read_crates(2021, &[("root", "pub use inner::*;"), ("inner", inner)]);
    assert_eq!(signature(&interface, "f"), "(S) void");
    assert_eq!(interface.types["S"].path.as_ref().unwrap(), &["S"]);
    assert_eq!(interface.constants.len(), 1);
}

#[test]
fn namesakes_get_distinct_names_and_only_unambiguous_paths() {
    let interface = read(
        r#"
        mod a { #[repr(C)] pub struct S(u8); #[repr(C)] pub struct T(u8); }
        mod b { #[repr(C)] pub struct T(u16); }
        pub use a::*;
        pub use b::*;
        #[repr(C)] pub struct S(u32);
        extern "C" { fn f(a: a::S, b: S, c: a::T, d: b::T); }
        "#,
    );
    assert_eq!(signature(&interface, "f"), "(a_S, S, T, b_T) void");
    let public: Vec<_> = interface
        .types
        .iter()
        .filter(|(_, def)| def.path.is_some())
        .map(|(name, _)| name)
        .collect();
    assert_eq!(public, ["S"]);
}
