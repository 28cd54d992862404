//! What the `extern` blocks of a patched crate turn into.
//!
//! The crate's source stays as it is, with all its `cfg`s and macros, except that each block is a
//! call of a generated macro. That hands its items to `__foreign!`, which sends each function to
//! the generated rule for its name, and from there to `__shim!` or `__unmapped!`.

#[doc(hidden)]
#[macro_export]
macro_rules! __foreign {
    (@item $rules:ident $attrs:tt $vis:tt [safe fn $name:ident] $($rest:tt)*) => {
        $rules! { $name $attrs $vis [safe] [] $name $($rest)* }
    };
    (@item $rules:ident $attrs:tt $vis:tt [$(unsafe)? fn $name:ident] $($rest:tt)*) => {
        $rules! { $name $attrs $vis [] [unsafe] $name $($rest)* }
    };
    (@item $rules:ident [$($attr:tt)*] [$($vis:tt)*] [$($word:ident)+] [] [] [$ty:ty]) => {
        unsafe extern "C" {
            $($attr)*
            #[link_name = concat!(
                "wasmify: `", stringify!($($word)+), "` is a variable inside the sandbox of ",
                env!("CARGO_PKG_NAME"), ", where the program cannot reach it"
            )]
            $($vis)* $($word)+: $ty;
        }
    };
    ($rules:ident $(
        $(#[$($attr:tt)*])* $vis:vis $($word:ident)+ $(<$($lifetime:lifetime),*>)?
        $(($($param:tt)*) $(-> $result:ty)?)? $(: $ty:ty)?;
    )*) => {$(
        $crate::__foreign! {
            @item $rules [$(#[$($attr)*])*] [$vis] [$($word)+] [$($($lifetime)*)?]
            [$(($($param)*) $(-> $result)?)?] [$($ty)?]
        }
    )*};
}

/// Defines a function with the signature that the crate declares, if the table fits that.
#[doc(hidden)]
#[macro_export]
macro_rules! __shim {
    (
        $abi:literal, $library:path, $table:path, [$($arg:ident)*] {$($check:tt)*}
        [$($attr:tt)*] [$($vis:tt)*] $safe:tt [$($unsafe:tt)?] $name:ident [$($lifetime:lifetime)*]
        [($($declared:tt: $ty:ty),* $(,)?) $(-> $result:ty)?] []
    ) => {
        $($attr)*
        $($vis)* $($unsafe)? extern $abi fn $name<$($lifetime),*>($($arg: $ty),*) $(-> $result)? {
            const {
                use $crate::__private::drop_in::size_of;
                assert!(
                    $table.has_sizes(&[$(size_of::<$ty>(),)* size_of::<($($result)?)>()]),
                    "this function's types differ between this target and the sandbox",
                );
            }
            $($check)*
            // SAFETY: the table is for this declaration, and the caller keeps to C's contract.
            unsafe {
                $crate::__private::drop_in::call::<_, _, { $table.way() }>(
                    &$library,
                    &$table,
                    [$((&raw const $arg).cast()),*],
                )
            }
        }
    };
}

/// Defines the shim of a variadic function, with the further parameters that its recipe states, under
/// the symbol of the crate's declaration. Apple's ABI for Arm passes such arguments in another way.
#[doc(hidden)]
#[macro_export]
macro_rules! __variadic_shim {
    (
        $abi:literal, $library:path, $table:path, [$($arg:ident)*] [$($more:ty),*] $checks:tt
        [$($attr:tt)*] $vis:tt $safe:tt $unsafe:tt $name:ident []
        [($($declared:ident: $ty:ty,)* ... $(,)?) $(-> $result:ty)?] []
    ) => {
        $crate::__unmapped! {
            $crate::__variadic_shim!($name), [$($attr)*] $vis $safe $unsafe $name []
            [($($declared: $ty,)* ...) $(-> $result)?] []
        }
        $($attr)*
        #[cfg(not(all(target_vendor = "apple", target_arch = "aarch64")))]
        const _: () = {
            $crate::__shim! {
                $abi, $library, $table, [$($arg)*] $checks
                [#[inline(never)] #[unsafe(export_name = $crate::__variadic_shim!($name))]] [] [] [unsafe] shim []
                [($(_: $ty,)* $(_: $more,)*) $(-> $result)?] []
            }
        };
    };
    ($name:ident) => {
        concat!("wasmify.", env!("CARGO_PKG_NAME"), ".", env!("CARGO_PKG_VERSION_MAJOR"), ".",
            env!("CARGO_PKG_VERSION_MINOR"), ".", stringify!($name))
    };
}

/// Declares a function under a symbol that nothing defines. A program that can reach it does not
/// link, and the symbol's name says why.
#[doc(hidden)]
#[macro_export]
macro_rules! __unmapped {
    (
        $symbol:expr, [$($attr:tt)*] [$($vis:tt)*] [$($safe:tt)?] $unsafe:tt $name:ident
        [$($lifetime:lifetime)*] [$($signature:tt)*] []
    ) => {
        unsafe extern "C" {
            $($attr)*
            #[link_name = $symbol]
            $($vis)* $($safe)? fn $name<$($lifetime),*> $($signature)*;
        }
    };
}

/// Fails the build unless the crate's struct has the size and the offsets that it has in the guest,
/// or its enum has every variant that the guest may give. `words` checks what all layouts rest on.
#[doc(hidden)]
#[macro_export]
macro_rules! __same_type {
    (words) => {
        const _: () = {
            use $crate::__private::drop_in::{c_long, size_of};
            assert!(
                size_of::<usize>() == 8 && size_of::<c_long>() == 8,
                "a patched crate needs a target on which pointers and C's `long` have 64 bits",
            );
        };
    };
    (struct $own:ty, $size:literal; $($field:tt $offset:literal)*) => {
        const _: () = {
            use $crate::__private::drop_in::{offset_of, size_of};
            assert!(
                size_of::<$own>() == $size $(&& offset_of!($own, $field) == $offset)*,
                "this struct's fields differ between this target and the sandbox",
            );
        };
    };
    (enum $own:ty; $($variant:ident)*) => {
        const _: &[$own] = &[$(<$own>::$variant),*];
    };
}
