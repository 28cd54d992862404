//! A module's code, in the form that its back end runs.

#![allow(unsafe_code)]

/// What `wasmify build` compiled a library to.
#[derive(Clone, Copy)]
pub struct Code(pub(crate) Form);

#[derive(Clone, Copy)]
pub(crate) enum Form {
    #[cfg(feature = "cranelift")]
    Wasm(&'static [u8], Option<Precompiled>),
    #[cfg(native)]
    Native(&'static wasmify_sfi_runtime::Module),
}

/// Cranelift's code without and with deadline checks.
#[cfg(feature = "cranelift")]
type Precompiled = [&'static [u8]; 2];

impl Code {
    /// A module that is validated and compiled on first use.
    #[cfg(feature = "cranelift")]
    pub const fn wasm(wasm: &'static [u8]) -> Self {
        Self(Form::Wasm(wasm, None))
    }

    /// # Safety
    ///
    /// `plain` and `deadline` are run as native code. They must be what `tool::precompile`, of
    /// any version, made.
    #[cfg(feature = "cranelift")]
    pub const unsafe fn precompiled(
        wasm: &'static [u8],
        plain: &'static [u8],
        deadline: &'static [u8],
    ) -> Self {
        Self(Form::Wasm(wasm, Some([plain, deadline])))
    }

    #[cfg(feature = "cranelift")]
    pub(crate) fn for_cranelift(self) -> Option<(&'static [u8], Option<Precompiled>)> {
        match self.0 {
            Form::Wasm(wasm, precompiled) => Some((wasm, precompiled)),
            #[cfg(native)]
            Form::Native(_) => None,
        }
    }

    /// # Safety
    ///
    /// The module must be what `wasmify-sfi`, of any version, made.
    #[cfg(native)]
    pub const unsafe fn native(module: &'static wasmify_sfi_runtime::Module) -> Self {
        Self(Form::Native(module))
    }
}

/// Keeps the first code where the native back end exists, and the second elsewhere.
#[cfg(native)]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_native {
    ({ $($native:tt)* } else $other:tt) => { $($native)* };
}

#[cfg(not(native))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_native {
    ($native:tt else { $($other:tt)* }) => { $($other)* };
}

/// A generated crate's [`Code`]. This is the only way in for compiled code, and it holds the
/// `unsafe` that a generated crate forbids.
///
/// With no argument it reads `compiled/code.rs`, where the tool has written one of the other forms.
/// Those take their files from the crate's folder, or from the one after `in`. They start with the
/// edition of `__private` that the crate was generated for, and a runtime has only one.
#[doc(hidden)]
#[macro_export]
macro_rules! __code {
    (@path $name:literal) => {
        ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/", $name)
    };
    (@path $name:literal $folder:literal) => {
        ::core::concat!($folder, "/", $name)
    };
    () => {
        ::core::include!($crate::__code!(@path "compiled/code.rs"))
    };
    (2 cranelift $(in $folder:literal)?) => {
        // SAFETY: `wasmify build` wrote these files beside the crate's source, and they are
        // trusted as that source is.
        unsafe {
            $crate::__private::Code::precompiled(
                ::core::include_bytes!($crate::__code!(@path "module.wasm" $($folder)?)),
                ::core::include_bytes!($crate::__code!(@path "compiled/plain.cwasm" $($folder)?)),
                ::core::include_bytes!($crate::__code!(@path "compiled/deadline.cwasm" $($folder)?)),
            )
        }
    };
    (2 native $symbol:literal $(in $folder:literal)?) => {
        $crate::__if_native! {
            {{
                unsafe extern "C" {
                    #[link_name = $symbol]
                    static NATIVE: $crate::__private::NativeModule;
                }
                // SAFETY: `wasmify build` wrote the library that defines this beside the crate's
                // source, and it is trusted as that source is.
                unsafe { $crate::__private::Code::native(&NATIVE) }
            }} else {
                $crate::__private::Code::wasm(::core::include_bytes!($crate::__code!(@path "module.wasm" $($folder)?)))
            }
        }
    };
    ($interface:literal $($rest:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "this crate was generated for edition ",
            $interface,
            " of the runtime's interface, and its runtime has edition 2. Run `wasmify update`, with ",
            "the newest wasmify, in the project that has the crate. If the crate or the runtime ",
            "comes from a registry, move to a later release of whichever has the lower edition",
        ))
    };
}
