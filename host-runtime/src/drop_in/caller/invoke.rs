//! Calls a C function of the caller's with arguments that are given as bits.

#![allow(unsafe_code)]

/// What the host's C passes in one register.
pub trait Word {
    fn from_word(bits: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! words {
    ($($($ty:ty),+ => |$bits:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$($(
        impl Word for $ty {
            fn from_word($bits: u64) -> Self {
                $from
            }

            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )+)*};
}

words! {
    u8, i8, u16, i16, u32, i32, i64, usize, isize => |bits| bits as Self, |value| value as u64;
    u64 => |bits| bits, |value| value;
    f32 => |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64 => |bits| f64::from_bits(bits), |value| value.to_bits();
    *mut u8 => |bits| std::ptr::with_exposed_provenance_mut(bits as usize), |value| value.addr() as u64;
    () => |_| (), |()| 0;
}

/// The parameters of a C function of the host's.
pub trait Words {
    /// # Safety
    ///
    /// See [`invoke`].
    unsafe fn invoke<R: Word>(function: *const (), args: &[u64]) -> R;
}

macro_rules! signatures {
    (@one $($ty:ident)*) => {
        impl<$($ty: Word),*> Words for ($($ty,)*) {
            unsafe fn invoke<R: Word>(function: *const (), args: &[u64]) -> R {
                let mut _args = args.iter().copied();
                // SAFETY: the caller vouches for the signature and the arguments.
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($ty),*) -> R = std::mem::transmute(function);
                    function($($ty::from_word(_args.next().unwrap_or(0))),*)
                }
            }
        }
    };
    () => { signatures!(@one); };
    ($first:ident $($rest:ident)*) => {
        signatures!(@one $first $($rest)*);
        signatures!($($rest)*);
    };
}

signatures!(A B C D E F G H I J K L M N O P);

/// Calls a C function of the host's from the tuple `A` to `R`.
///
/// # Safety
///
/// It must have that signature, and the arguments must be valid for it.
pub unsafe fn invoke<A: Words, R: Word>(function: usize, args: &[u64]) -> u64 {
    // SAFETY: the caller vouches for both.
    unsafe { A::invoke::<R>(std::ptr::with_exposed_provenance(function), args) }.to_word()
}
