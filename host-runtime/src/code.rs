//! A module's code, in the form that its back end runs.

#![allow(unsafe_code)]

/// What `wasmify build` compiled a library to.
#[derive(Clone, Copy)]
pub struct Code(pub(crate) Form);

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cranelift"), expect(dead_code))]
pub(crate) enum Form {
    /// For Cranelift, with what it has compiled ahead of time: without and with deadline checks.
    Wasm(&'static [u8], Option<[&'static [u8]; 2]>),
}

impl Code {
    /// A module that is validated and compiled on first use.
    pub const fn wasm(wasm: &'static [u8]) -> Self {
        Self(Form::Wasm(wasm, None))
    }

    /// # Safety
    ///
    /// `plain` and `deadline` are run as native code. They must be what `tool::precompile`, of
    /// any version, made.
    pub const unsafe fn precompiled(
        wasm: &'static [u8],
        plain: &'static [u8],
        deadline: &'static [u8],
    ) -> Self {
        Self(Form::Wasm(wasm, Some([plain, deadline])))
    }
}

/// A generated crate's [`Code`]. This is the only way in for compiled code, and it holds the
/// `unsafe` that a generated crate forbids.
///
/// With no argument it reads `compiled/code.rs`, where the tool has written one of the other forms.
#[doc(hidden)]
#[macro_export]
macro_rules! __code {
    (@path $name:literal) => {
        ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/", $name)
    };
    () => {
        ::core::include!($crate::__code!(@path "compiled/code.rs"))
    };
    (cranelift) => {
        // SAFETY: `wasmify build` wrote these files beside the crate's source, and they are
        // trusted as that source is.
        unsafe {
            $crate::__private::Code::precompiled(
                ::core::include_bytes!($crate::__code!(@path "module.wasm")),
                ::core::include_bytes!($crate::__code!(@path "compiled/plain.cwasm")),
                ::core::include_bytes!($crate::__code!(@path "compiled/deadline.cwasm")),
            )
        }
    };
}
