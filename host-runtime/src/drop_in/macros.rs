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
    (@item $rules:ident $attrs:tt $vis:tt [$($word:ident)+] [] [] [$ty:ty]) => {
        $crate::__foreign! { @static $rules $attrs $vis [] [$($word)+] $ty }
    };
    (@static $rules:ident $attrs:tt $vis:tt $words:tt [$name:ident] $ty:ty) => {
        $rules! { static $name $attrs $vis $words $name $ty }
    };
    (@static $rules:ident $attrs:tt $vis:tt [$($seen:ident)*] [$word:ident $($rest:ident)+] $ty:ty) => {
        $crate::__foreign! { @static $rules $attrs $vis [$($seen)* $word] [$($rest)+] $ty }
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

/// Declares a variable under the symbol of its stand-in, or else under one that nothing defines.
#[doc(hidden)]
#[macro_export]
macro_rules! __variable {
    (@ $symbol:expr, [$($attr:tt)*] [$($vis:tt)*] [$($word:ident)*] $name:ident $ty:ty) => {
        unsafe extern "C" {
            $($attr)*
            #[link_name = $symbol]
            $($vis)* $($word)* $name: $ty;
        }
    };
    (copied $name:ident $($item:tt)*) => {
        $crate::__variable! { @ $crate::__symbol!($name), $($item)* }
    };
    ($name:ident $($item:tt)*) => {
        $crate::__variable! {
            @ concat!(
                "wasmify: `", stringify!($name), "` is a variable inside the sandbox of ",
                env!("CARGO_PKG_NAME"), ", and its recipe does not list it under `variables`"
            ),
            $($item)*
        }
    };
}

/// The symbol under which a patched crate defines what its source declares.
#[doc(hidden)]
#[macro_export]
macro_rules! __symbol {
    ($name:ident) => {
        concat!(
            "wasmify.",
            env!("CARGO_PKG_NAME"),
            ".",
            env!("CARGO_PKG_VERSION_MAJOR"),
            ".",
            env!("CARGO_PKG_VERSION_MINOR"),
            ".",
            stringify!($name)
        )
    };
}

/// Calls the engine that a table is for.
#[doc(hidden)]
#[macro_export]
macro_rules! __call {
    (function $library:path, $table:path, $($arg:ident)*) => {
        $crate::__private::drop_in::call::<_, _, { $table.way() }>(&$library, &$table, [$((&raw const $arg).cast()),*])
    };
    (routine $families:path, $table:path, $($arg:ident)*) => {{
        #[derive(Clone, Copy)]
        struct Own;
        impl $crate::__private::drop_in::family::Table for Own {
            const UNROLLED: usize = $table.unrolled();

            #[inline(always)]
            fn routine(self) -> &'static $crate::__private::drop_in::family::Routine {
                &$table
            }
        }
        $crate::__private::drop_in::family::run(&$families, Own, [$((&raw const $arg).cast(),)* 0 as *const u8])
    }};
}

/// Defines a function with the signature that the crate declares, if the table fits that.
#[doc(hidden)]
#[macro_export]
macro_rules! __shim {
    (
        $abi:literal, $engine:ident $library:path, $table:path, [$($arg:ident)*] {$($check:tt)*}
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
            unsafe { $crate::__call!($engine $library, $table, $($arg)*) }
        }
    };
}

/// Defines the shim of a variadic function, with the further parameters that its recipe states, under
/// the symbol of the crate's declaration. Apple's ABI for Arm passes such arguments in another way.
#[doc(hidden)]
#[macro_export]
macro_rules! __variadic_shim {
    (
        $abi:literal, $engine:ident $library:path, $table:path, [$($arg:ident)*] [$($more:ty),*] $checks:tt
        [$($attr:tt)*] $vis:tt $safe:tt $unsafe:tt $name:ident []
        [($($declared:ident: $ty:ty,)* ... $(,)?) $(-> $result:ty)?] []
    ) => {
        $crate::__unmapped! {
            $crate::__symbol!($name), [$($attr)*] $vis $safe $unsafe $name []
            [($($declared: $ty,)* ...) $(-> $result)?] []
        }
        $($attr)*
        #[cfg(not(all(target_vendor = "apple", target_arch = "aarch64")))]
        const _: () = {
            $crate::__shim! {
                $abi, $engine $library, $table, [$($arg)*] $checks
                [#[inline(never)] #[unsafe(export_name = $crate::__symbol!($name))]] [] [] [unsafe] shim []
                [($(_: $ty,)* $(_: $more,)*) $(-> $result)?] []
            }
        };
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
