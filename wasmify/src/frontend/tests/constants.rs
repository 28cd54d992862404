use wasmify_wit::interface::Value::{self, Float, Integer, Text};

use super::read;

fn values(source: &str) -> Vec<(String, Value)> {
    read(source).constants.into_iter().map(|constant| (constant.name, constant.value)).collect()
}

#[test]
fn expressions_have_the_value_that_they_have_in_the_guest() {
    let prelude = "use core::ffi::*; const ONE: u8 = 1; #[repr(C)] struct S(u8, usize);
                   const fn version(a: u32, b: u32) -> u32 { let high = a << 8; high | b }";
    for (ty, expr, value) in [
        ("c_ulong", "!0", Integer(u64::MAX.into())),
        ("usize", "-2isize as usize", Integer(0xffff_ffff_ffff_fffe)),
        ("u32", "!0 >> 1", Integer(0x7fff_ffff)),
        ("i64", "(1 << 31) as i64", Integer(-0x8000_0000)),
        ("u64", "(!0 ^ ONE) as u64", Integer(254)),
        ("i32", "-2147483648", Integer(i32::MIN.into())),
        ("i8", "200u8 as _", Integer(-56)),
        ("u64", "0u64.wrapping_sub(2)", Integer((u64::MAX - 1).into())),
        (
            "c_long",
            "c_long::MAX - std::i8::MAX as c_long + <u8>::max_value() as c_long - 255",
            Integer(0x7fff_ffff_ffff_ff80),
        ),
        ("usize", "core::mem::size_of::<S>() * 7 / 2 % 100", Integer(56)),
        ("u32", "version(1, 2)", Integer(258)),
        ("bool", "!(ONE > 1)", Integer(1)),
        ("u8", "if ONE == 1 { 300.5 as u8 } else { 0 }", Integer(255)),
        ("*mut c_void", "-1isize as *mut c_void", Integer(u64::MAX.into())),
        ("Option<extern \"C\" fn()>", "None", Integer(0)),
        ("f32", "0.1", Float(0.1f32.into())),
        ("f64", "-(ONE as f64) / 4.0", Float(-0.25)),
        ("&[u8; 3]", "b\"ab\\0\"", Text(b"ab".into())),
        ("&CStr", "c\"ab\"", Text(b"ab".into())),
        ("&CStr", "unsafe { CStr::from_bytes_with_nul_unchecked(b\"ab\\0\") }", Text(b"ab".into())),
        ("*const c_char", "\"ab\\0\".as_ptr() as *const c_char", Text(b"ab".into())),
    ] {
        assert_eq!(
            values(&format!("{prelude} pub const X: {ty} = {expr};")),
            [("X".into(), value)],
            "{expr}"
        );
    }
}

#[test]
fn what_has_no_value_is_skipped() {
    let source = "
        pub const A: u8 = B; pub const B: u8 = A; pub const C: u8 = 1 / 0; pub const D: [u8; 2] = [1, 2];
        const fn forever(n: u8) -> u8 { forever(n) + forever(n) } pub const E: u8 = forever(1);
        pub const KEPT: u8 = 1;";
    assert_eq!(values(source), [("KEPT".into(), Integer(1))]);
}

#[test]
fn associated_constants_are_qualified_only_when_they_clash() {
    let source = "
        #[repr(transparent)] pub struct Flags(pub u32);
        impl Flags { pub const NONE: Flags = Flags(0); pub const ALL: Self = Self(!Self::NONE.0); }
        #[repr(C)] pub enum Mode { Off = 3 }
        impl Mode { pub const NONE: Mode = Mode::Off; }
        #[repr(transparent)] pub struct Bits(<Bits as flags::Public>::Internal);
        impl flags::Flags for Bits { type Bits = u8; }
        impl Bits { pub const TOP: Self = Self::from_bits_retain(1 << 7); }";
    let expected = [("Flags_NONE", 0), ("ALL", 0xffff_ffff), ("Mode_NONE", 3), ("TOP", 128)];
    assert_eq!(values(source), expected.map(|(name, value)| (name.to_owned(), Integer(value))));
}
