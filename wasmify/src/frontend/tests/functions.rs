use super::{read, read_crates, show, signature};

#[test]
fn every_form_of_declaration_is_bound() {
    let interface = read(
        r#"
        use core::ffi::*;
        use core::ptr::NonNull;
        type Callback = unsafe extern "C" fn(_: c_int, ...) -> c_long;
        mod private {
            extern "system" { fn hidden(a: &u8, b: Option<&mut usize>) -> !; }
        }
        unsafe extern "C-unwind" {
            #[link_name = "\u{1}real"]
            pub safe fn r#type(_: c_char, arg1: Option<NonNull<c_void>>) -> c_ulong;
            pub unsafe fn print(format: *const c_char, ...) -> c_void;
            pub fn each(f: Option<Callback>, g: Option<extern fn(x: f32)>, array: [c_int; 4]);
            pub safe static VERSION: c_int;
            #[link_name = "table_v2"] pub static mut TABLE: [u16; 0];
        }
        pub unsafe extern "C" fn has_a_body() {}
        "#,
    );
    let names: Vec<_> = interface.functions.iter().map(|f| (&*f.name, &*f.symbol)).collect();
    assert_eq!(
        names,
        [("hidden", "hidden"), ("type", "real"), ("print", "print"), ("each", "each")]
    );
    assert_eq!(signature(&interface, "hidden"), "(&U8, &mut Size) void");
    assert_eq!(signature(&interface, "type"), "(Char, *mut void) ULong");
    assert_eq!(signature(&interface, "print"), "(*Char, ...) void");
    assert_eq!(signature(&interface, "each"), "(Callback, fn(F32) void, *mut I32) void");
    let params = &interface.functions[1].signature.as_ref().unwrap().params;
    assert_eq!([&params[0].name, &params[1].name], ["arg1", "arg1_2"]);
    let statics: Vec<_> =
        interface.statics.iter().map(|s| format!("{} {}", s.symbol, show(&s.ty))).collect();
    assert_eq!(statics, ["VERSION I32", "table_v2 [U16; 0]"]);
}

#[test]
fn an_unbound_function_keeps_its_entry_and_says_why() {
    let interface = read(
        r#"
        pub struct Loose { a: u8, b: u32 }
        pub enum Handle {}
        extern "C" {
            fn slice(bytes: &[u8]);
            fn loose(value: Loose);
            fn handle() -> Handle;
            fn wide(value: u128);
            fn maybe(value: Option<u32>);
            fn lost(value: broken::Thing);
            fn garbled(value: builtin # what);
            fn by_address(a: *mut Loose, b: *mut Vec<u8>, c: *const broken::Thing, d: extern "C" fn(Loose));
        }
        extern "Rust" { fn rusty(); }
        "#,
    );
    for (name, reason) in [
        ("slice", "in its parameter `bytes`, a pointer to `[u8]` is two words wide"),
        ("loose", "its type `Loose` is not `#[repr(C)]`"),
        ("handle", "its result is passed by value, and its type `Handle` is opaque"),
        ("wide", "is 128 bits wide"),
        ("maybe", "`Option<u32>` is a Rust type"),
        ("lost", "`broken::Thing` (the crate `broken` could not be read: it does not compile)"),
        ("garbled", "syntax"),
        ("rusty", "\"Rust\" calling convention"),
        ("by_address", "(*mut Loose, *mut Vec_opaque, *Thing_opaque, *mut void) void"),
    ] {
        assert!(signature(&interface, name).contains(reason), "{}", signature(&interface, name));
    }
}

#[test]
fn syntax_that_syn_refuses_loses_nothing_else() {
    let source = r#"
        #![feature(prelude_import)]
        const _: () = { ["x"][builtin # offset_of(S, a) - 0usize]; };
        const ODD: usize = builtin # offset_of(S, a);
        trait Old { fn anonymous(u8, &str); }
        fn body() { let dyn = try!(format_args!("{0}", 1)); }
        macro_rules! twice(($x:expr) => { $x + $x });
        impl<T> Old for Foo<T> where T: Fn(u8) -> u8 { fn anonymous(_: u8, _: &str) {} }
        #[repr(C)] pub struct S { pub async: u8, pub dyn: u8 }
        extern { pub fn try(await: *mut S); }
    "#;
    let (interface, _) = read_crates(2015, &[("root", source)]);
    assert_eq!(signature(&interface, "try"), "(*mut S) void");
    assert_eq!(super::layout(&interface, "S"), "async: U8 @0, dyn: U8 @1 = 2/1");
}

#[test]
fn a_repeated_function_has_one_entry_for_each_symbol() {
    let interface = read(
        r#"
        mod a { extern "C" { fn f(); fn g(); } }
        mod b { extern "C" { fn f(); #[link_name = "g2"] fn g(); } }
        "#,
    );
    let names: Vec<_> = interface.functions.iter().map(|f| &*f.name).collect();
    assert_eq!(names, ["f", "g", "b_g"]);
}

#[test]
fn doc_comments_of_every_form_are_kept() {
    let interface = read(
        "extern \"C\" {
            /// One.
            ///
            ///     indented
            fn a();
            /**
             * Two.
             * More.
             */
            fn b();
            #[doc = \" Three.\\n More.\"] #[doc(hidden)]
            fn c();
        }",
    );
    let docs: Vec<_> = interface.functions.iter().map(|f| &*f.docs).collect();
    assert_eq!(docs, ["One.\n\n    indented", "Two.\nMore.", "Three.\nMore."]);
}
