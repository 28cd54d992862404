//! What an object can hold.

/// A type that is laid out alike in the host and in a guest, and is valid with any bits: numbers of
/// a fixed width, arrays, the parts of an object, and the structs of [`data!`](crate::data).
pub trait Data: bytemuck::Pod {}

macro_rules! numbers {
    ($($ty:ty),*) => {$(impl Data for $ty {})*};
}

numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl<T: Data, const N: usize> Data for [T; N] {}

/// Declares structs that are [`Data`], `Copy` and laid out as in C.
///
/// Padding would carry the host's memory into a guest, so it does not compile:
///
/// ```compile_fail,E0080
/// wasmify_exchange::data! { struct Padded { flag: u8, count: u32 } }
/// ```
///
/// Nor does a field whose size or validity depends on the machine:
///
/// ```compile_fail,E0277
/// wasmify_exchange::data! { struct Wide { len: usize } }
/// ```
///
/// And it vouches for no other type of the same name:
///
/// ```compile_fail,E0308
/// #[derive(Clone, Copy)]
/// struct Name { at: &'static u8 }
/// wasmify_exchange::data! { #[cfg(any())] struct Name { at: u64 } }
/// ```
#[macro_export]
macro_rules! data {
    ($(
        $(#[$attribute:meta])*
        $vis:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $field_vis:vis $field:ident: $ty:ty),+ $(,)?
        }
    )*) => {$(
        $(#[$attribute])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        $vis struct $name {
            $($(#[doc = $doc])* $field_vis $field: $ty),+
        }

        const _: () = {
            const fn size<T: $crate::Data>() -> usize {
                ::core::mem::size_of::<T>()
            }
            ::core::assert!(
                ::core::mem::size_of::<$name>() == 0 $(+ size::<$ty>())+,
                "this struct has padding: put wider fields first, and fill the end with a field",
            );
            ::core::assert!(::core::mem::align_of::<$name>() <= $crate::__private::ALIGN);

            // An attribute may have taken the struct away, and left the name to another type.
            let _ = |$name { $($field),+ }: $name| { $(let _: $ty = $field;)+ };

            // SAFETY: every field is valid with any bits.
            unsafe impl $crate::__private::Zeroable for $name {}
            // SAFETY: as above, and there is no padding.
            unsafe impl $crate::__private::Pod for $name {}
            impl $crate::Data for $name {}
        };
    )*};
}
