//! The borrowed call context, and the casts that make one.
//!
//! A [`Context`] is unsized, so safe code cannot move, swap or drop the instance through it. It
//! is neither `Send` nor `Sync`, so a call and its callbacks stay on one thread.

#![allow(unsafe_code)]

use crate::backend::Machine;
use crate::state::State;

/// Access to a running instance: its memory, its allocator and its state.
///
/// A [`Sandbox`](crate::Sandbox) dereferences to one, and a callback is handed one.
#[repr(transparent)]
pub struct Context(dyn Machine);

impl Context {
    #[inline]
    pub(crate) fn new<'a>(machine: &'a (dyn Machine + 'a)) -> &'a Self {
        // SAFETY: `Context` is a transparent wrapper. It hides the lifetime of the machine's type,
        // which outlives the reference, and nothing takes the machine out of an unsized wrapper.
        unsafe { std::mem::transmute(machine) }
    }

    #[inline]
    pub(crate) fn new_mut<'a>(machine: &'a mut (dyn Machine + 'a)) -> &'a mut Self {
        // SAFETY: as in `new`. `Machine` has no method that stores a borrow.
        unsafe { std::mem::transmute(machine) }
    }

    #[inline]
    pub(crate) fn machine(&self) -> &dyn Machine {
        &self.0
    }

    #[inline]
    pub(crate) fn machine_mut(&mut self) -> &mut dyn Machine {
        &mut self.0
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        self.0.state()
    }

    #[inline]
    pub(crate) fn state_mut(&mut self) -> &mut State {
        self.0.state_mut()
    }

    /// The fault that ended this instance, if one has.
    pub fn fault(&self) -> Option<&crate::Fault> {
        self.state().fault.as_ref()
    }

    /// The last 16 KiB that the guest wrote to its standard error.
    pub fn stderr(&self) -> &[u8] {
        self.state().wasi.stderr()
    }
}

/// A library's own context type, which adds the library's functions to a [`Context`].
#[doc(hidden)]
pub trait Wraps {
    fn wrap(cx: &Context) -> &Self;
    fn wrap_mut(cx: &mut Context) -> &mut Self;
    fn unwrap_mut(&mut self) -> &mut Context;
}

impl Wraps for Context {
    fn wrap(cx: &Context) -> &Self {
        cx
    }

    fn wrap_mut(cx: &mut Context) -> &mut Self {
        cx
    }

    fn unwrap_mut(&mut self) -> &mut Context {
        self
    }
}

/// Declares a generated crate's `Context` and embeds its module. It holds `unsafe` that a
/// generated crate forbids.
#[doc(hidden)]
#[macro_export]
macro_rules! __library {
    ($exports:expr $(, $imports:expr, $needs_host:expr)?) => {
        /// The library's functions, on a running instance. A `Sandbox` dereferences to this, and
        /// a callback is handed one. It dereferences in turn to buffers and views.
        #[repr(transparent)]
        pub struct Context($crate::Context);

        impl $crate::Library for Context {
            fn module() -> &'static $crate::__private::Module {
                static MODULE: $crate::__private::Module =
                    $crate::__private::Module::new($crate::__code!(), $exports)
                        $(.importing($imports, $needs_host))?;
                &MODULE
            }
        }

        impl $crate::__private::Wraps for Context {
            #[inline]
            fn wrap(cx: &$crate::Context) -> &Self {
                // SAFETY: `Self` is a transparent wrapper.
                unsafe { &*(::core::ptr::from_ref(cx) as *const Self) }
            }

            #[inline]
            fn wrap_mut(cx: &mut $crate::Context) -> &mut Self {
                // SAFETY: `Self` is a transparent wrapper.
                unsafe { &mut *(::core::ptr::from_mut(cx) as *mut Self) }
            }

            #[inline]
            fn unwrap_mut(&mut self) -> &mut $crate::Context {
                &mut self.0
            }
        }

        impl ::core::ops::Deref for Context {
            type Target = $crate::Context;

            #[inline]
            fn deref(&self) -> &$crate::Context {
                &self.0
            }
        }

        impl ::core::ops::DerefMut for Context {
            #[inline]
            fn deref_mut(&mut self) -> &mut $crate::Context {
                &mut self.0
            }
        }

        impl Context {
            /// Makes a C function pointer of the type `P` that calls `body`, until the
            /// `Callback` is dropped. The closure gets its arguments as a tuple.
            pub fn callback<P: $crate::Function>(
                &mut self,
                body: impl FnMut(&mut Self, P::Args) -> $crate::Result<P::Output> + Send + 'static,
            ) -> $crate::Result<$crate::Callback<P>> {
                $crate::__private::callback(self, body)
            }

            /// Runs `scope` with a C function pointer of the type `P` that calls `body`, which
            /// may borrow. A call through the pointer after that is a fault.
            pub fn with_callback<P: $crate::Function, T>(
                &mut self,
                body: impl FnMut(&mut Self, P::Args) -> $crate::Result<P::Output>,
                scope: impl FnOnce(&mut Self, P) -> $crate::Result<T>,
            ) -> $crate::Result<T> {
                $crate::__private::scoped(self, body, scope)
            }
        }
    };
}
