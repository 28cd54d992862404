use wasmify_wit::interface::{Scalar, TypeKind};

use super::{definition, layout, read, signature};

#[test]
fn structs_have_their_c_layout() {
    let interface = read(
        r#"
        use std::{cell::*, marker::PhantomData, mem::{ManuallyDrop, MaybeUninit}};
        #[repr(C)] pub struct Empty;
        #[repr(C)] pub struct Wrapped<'a> {
            pub a: MaybeUninit<u8>, marker: PhantomData<&'a str>, b: ManuallyDrop<Cell<u32>>, e: Empty,
            pub next: UnsafeCell<*mut Self>,
        }
        #[repr(C, packed(2))] pub struct Packed(pub u8, pub u64);
        #[repr(C)] #[repr(align(16))] pub struct Aligned { a: u8 }
        #[repr(transparent)] pub struct Newtype(pub f64, ());
        #[repr(C)] pub union Either { a: u8, b: [u32; 1 + 2] }
        #[repr(C)] pub struct Pair<T, const N: usize> { a: [T; N], b: u8 }
        #[repr(C)] pub struct Holder { pair: Pair<u16, 3>, wide: u128 }
        "#,
    );
    assert_eq!(layout(&interface, "Wrapped"), "a: U8 @0, b: U32 @4, next: *mut Wrapped @8 = 16/8");
    assert_eq!(layout(&interface, "Packed"), "_0: U8 @0, _1: U64 @2 = 10/2");
    assert_eq!(layout(&interface, "Aligned"), "a: U8 @0 = 16/16");
    assert_eq!(layout(&interface, "Newtype"), "_0: F64 @0 = 8/8");
    assert_eq!(layout(&interface, "Either"), "a: U8 @0, b: [U32; 3] @0 = 12/4");
    assert_eq!(layout(&interface, "Holder"), "pair: Pair_u16_3 @0, wide: u128_halves @16 = 32/16");
    let members = |name| {
        definition(&interface, name).fields.iter().map(|f| f.member.as_deref()).collect::<Vec<_>>()
    };
    assert_eq!(members("Wrapped"), [Some("a"), None, Some("next")]);
    assert_eq!(members("Packed"), [Some("0"), Some("1")]);
}

#[test]
fn every_idiom_for_an_opaque_type_is_opaque() {
    let interface = read(
        r#"
        pub enum A {}
        #[repr(C)] pub struct B { _unused: [u8; 0], _pin: core::marker::PhantomData<*mut u8> }
        #[repr(C)] pub struct C(core::ffi::c_void);
        pub struct E { a: String, b: u8 }
        #[repr(C)] pub struct F { pub _address: u8 }
        #[repr(u8)] pub enum G { __One, __Two }
        #[repr(C)] pub struct H { again: [I; 1], a: u8 }
        #[repr(C)] pub struct I { again: H, a: u8 }
        extern "C" { type D; fn f(a: *mut A, b: *mut B, c: *mut C, d: *mut D, e: *mut E, f: *mut F, g: *mut G, h: *mut H, i: *mut I); }
        "#,
    );
    assert!(interface.functions[0].signature.is_ok());
    assert_eq!(interface.types.len(), 9);
    assert!(
        interface.types.values().all(|def| def.kind == TypeKind::Opaque),
        "{:?}",
        interface.types
    );
}

#[test]
fn types_that_never_end_are_refused() {
    let interface = read(
        r#"
        type A = B; type B = A;
        #[repr(C)] struct Grow<T> { next: *mut Grow<Grow<T>> }
        extern "C" { fn f(a: A); fn g(a: Grow<u8>); }
        "#,
    );
    assert!(signature(&interface, "f").contains("in terms of itself"));
    assert_eq!(signature(&interface, "g"), "(Grow_u8) void");
}

#[test]
fn enums_have_a_width_and_values() {
    let interface = read(
        r#"
        const BASE: isize = 4;
        #[repr(C)] pub enum C { A = -1, B, C = BASE << 1, D = C::C as isize + 2 }
        #[repr(u8)] pub enum Small { A = b'a', B }
        pub mod color { pub type Type = u32; pub const RED: Type = 1; }
        extern "C" { fn f(c: color::Type); }
        "#,
    );
    let values = |name: &str| match &interface.types[name].kind {
        TypeKind::Enum(def) => (def.repr, def.variants.iter().map(|v| v.value).collect::<Vec<_>>()),
        other => panic!("{other:?}"),
    };
    assert_eq!(values("C"), (Scalar::I32, vec![-1, 0, 8, 10]));
    assert_eq!(values("Small"), (Scalar::U8, vec![97, 98]));
    assert_eq!(signature(&interface, "f"), "(color) void");
}

#[test]
fn bindgen_helpers_become_what_they_stand_for() {
    let interface = read(
        r#"
        #[repr(C)] pub struct __BindgenBitfieldUnit<Storage> { storage: Storage }
        #[repr(C)] pub struct __IncompleteArrayField<T>(::std::marker::PhantomData<T>, [T; 0]);
        #[repr(C)] pub struct __BindgenUnionField<T>(::std::marker::PhantomData<T>);
        #[repr(C)] pub struct __BindgenOpaqueArray<T: Copy, const N: usize>(pub [T; N]);
        #[repr(u32)] pub enum Mode { A, B }
        #[repr(C)] pub struct Bits {
            pub _bitfield_align_1: [u32; 0], pub _bitfield_1: __BindgenBitfieldUnit<[u8; 2usize]>,
            pub rest: __IncompleteArrayField<u8>,
        }
        impl Bits {
            pub fn level(&self) -> ::std::os::raw::c_int {
                unsafe { ::std::mem::transmute(self._bitfield_1.get(0usize, 3u8) as u32) }
            }
            pub fn set_level(&mut self, val: i32) { self._bitfield_1.set(0usize, 3u8, val as u64) }
            pub fn mode(&self) -> Mode { unsafe { transmute(self._bitfield_1.get_const::<3usize, 9u8>() as u32) } }
        }
        #[repr(C)] pub struct Old { pub a: __BindgenUnionField<u16>, pub bindgen_union_field: [u32; 2] }
        #[repr(C)] pub struct Blob { pub _bindgen_opaque_blob: __BindgenOpaqueArray<u64, 2usize> }
        pub mod old {
            #[repr(C)] pub struct __BindgenBitfieldUnit<Storage, Align> { storage: Storage, align: [Align; 0] }
            #[repr(C)] pub struct Aged { pub _bitfield_1: __BindgenBitfieldUnit<[u8; 3], u32>, pub a: u8 }
        }
        "#,
    );
    assert_eq!(layout(&interface, "Bits"), "_bitfield_1: [U8; 2] @0, rest: [U8; 0] @2 = 4/4");
    let bits = definition(&interface, "Bits").bit_fields.iter();
    let bits: Vec<_> = bits.map(|bits| (&*bits.name, bits.offset, bits.width, bits.ty)).collect();
    assert_eq!(bits, [("level", 0, 3, Scalar::I32), ("mode", 3, 9, Scalar::U32)]);
    assert_eq!(layout(&interface, "Old"), "a: U16 @0, bindgen_union_field: [U32; 2] @0 = 8/4");
    assert_eq!(layout(&interface, "Blob"), "_bindgen_opaque_blob: [U64; 2] @0 = 16/8");
    assert_eq!(layout(&interface, "Aged"), "_bitfield_1: [U8; 4] @0, a: U8 @4 = 8/4");
}
