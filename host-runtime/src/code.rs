//! A module's code, in the form that its back end runs.

#![allow(unsafe_code)]

/// What `wasmify build` compiled a library to.
#[derive(Clone, Copy)]
pub struct Code(pub(crate) Form);

#[derive(Clone, Copy)]
pub(crate) enum Form {
    #[cfg(cranelift)]
    Wasm(&'static [u8], Option<&'static Precompiled>),
    #[cfg(native)]
    Native(&'static wasmify_sfi_runtime::Module),
}

/// Cranelift's code for a module.
#[cfg(cranelift)]
pub struct Precompiled {
    /// The version of Wasmtime that has compiled it.
    pub version: &'static str,
    /// Without deadline checks.
    pub plain: &'static [u8],
    /// With deadline checks.
    pub deadline: &'static [u8],
    /// With deadline checks, for the CPUs that the other two do not fit.
    pub baseline: &'static [u8],
}

impl Code {
    /// A module that is validated and compiled on first use.
    #[cfg(compiler)]
    pub const fn wasm(wasm: &'static [u8]) -> Self {
        Self(Form::Wasm(wasm, None))
    }

    /// # Safety
    ///
    /// `code` is run as native code. It must be what `tool::precompile`, of any version, made.
    #[cfg(cranelift)]
    pub const unsafe fn precompiled(wasm: &'static [u8], code: &'static Precompiled) -> Self {
        Self(Form::Wasm(wasm, Some(code)))
    }

    #[cfg(cranelift)]
    pub(crate) fn for_cranelift(self) -> Option<(&'static [u8], Option<&'static Precompiled>)> {
        match self.0 {
            Form::Wasm(wasm, precompiled) => Some((wasm, precompiled)),
            #[cfg(native)]
            Form::Native(_) => None,
        }
    }

    /// # Safety
    ///
    /// The verifier must have accepted the module, unless it is from another version of `wasmify-sfi`.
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

/// The file of precompiled code that is meant for this target.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __precompiled {
    (plain) => {
        "compiled/aarch64-linux/plain.cwasm"
    };
    // The code is for the oldest CPUs already.
    ($with_deadlines:ident) => {
        "compiled/aarch64-linux/deadline.cwasm"
    };
}

#[cfg(not(all(target_arch = "aarch64", target_os = "linux")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __precompiled {
    ($form:ident) => {
        ::core::concat!("compiled/", ::core::stringify!($form), ".cwasm")
    };
}

/// Keeps an expression that needs the Cranelift back end, or says why that is missing.
#[cfg(cranelift)]
#[doc(hidden)]
#[macro_export]
macro_rules! __on_cranelift {
    ($code:expr) => {
        $code
    };
}

#[cfg(not(cranelift))]
#[doc(hidden)]
#[macro_export]
macro_rules! __on_cranelift {
    ($code:expr) => {
        ::core::compile_error!(
            "this crate needs Wasmtime here, and the runtime has none. Add this target to `targets` \
             in wasmify.toml, or remove that key, and run `wasmify update`"
        )
    };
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
    (@path $name:expr) => {
        ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/", $name)
    };
    (@path $name:expr, $folder:literal) => {
        ::core::concat!($folder, "/", $name)
    };
    () => {
        ::core::include!($crate::__code!(@path "compiled/code.rs"))
    };
    (2 cranelift $(in $folder:literal)?) => {
        // SAFETY: `wasmify build` wrote these files beside the crate's source, and they are
        // trusted as that source is.
        $crate::__on_cranelift!(unsafe {
            $crate::__private::Code::precompiled(
                ::core::include_bytes!($crate::__code!(@path "module.wasm" $(, $folder)?)),
                &$crate::__private::Precompiled {
                    version: ::core::include_str!($crate::__code!(@path "compiled/wasmtime-version" $(, $folder)?)),
                    plain: ::core::include_bytes!($crate::__code!(@path $crate::__precompiled!(plain) $(, $folder)?)),
                    deadline: ::core::include_bytes!($crate::__code!(@path $crate::__precompiled!(deadline) $(, $folder)?)),
                    baseline: ::core::include_bytes!($crate::__code!(@path $crate::__precompiled!(baseline) $(, $folder)?)),
                },
            )
        })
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
                $crate::__on_cranelift!($crate::__private::Code::wasm(::core::include_bytes!($crate::__code!(@path "module.wasm" $(, $folder)?))))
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
