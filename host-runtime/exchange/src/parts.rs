//! The names of an object's parts. `wasmify/exchange.h` has the same layouts.

#![allow(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use crate::Data;

macro_rules! part {
    ($(#[$doc:meta])* $name:ident { $($field:ident),* }) => {
        $(#[$doc])*
        #[repr(C)]
        pub struct $name<T> {
            $(pub(crate) $field: u32,)*
            pub(crate) of: PhantomData<fn() -> T>,
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self { $($field: 0,)* of: PhantomData }
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))$(.field(stringify!($field), &self.$field))*.finish()
            }
        }

        // SAFETY: it is only 32-bit numbers.
        unsafe impl<T> bytemuck::Zeroable for $name<T> {}
        // SAFETY: as above, and there is no padding.
        unsafe impl<T: 'static> bytemuck::Pod for $name<T> {}
        impl<T: 'static> Data for $name<T> {}
    };
}

part! {
    /// One value elsewhere in the same object, as a `Box` is. The default is none.
    Child { at }
}

part! {
    /// A run of values elsewhere in the same object. The default is empty.
    Array { at, len }
}

part! {
    /// A first-in, first-out queue elsewhere in the same object. The default has no capacity.
    Queue { at }
}

impl<T> Child<T> {
    /// Whether there is no value, as at the end of a list.
    pub fn is_none(self) -> bool {
        self.at == 0
    }
}

impl<T> Array<T> {
    /// The number of values. It is as trustworthy as the object's last owner.
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no values.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Shortens the array to at most `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len().min(len) as u32;
    }
}
