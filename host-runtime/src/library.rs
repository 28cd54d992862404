//! The macro that declares a generated crate's library type.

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
