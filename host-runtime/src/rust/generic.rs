//! Passes a generic function's values to the instantiation of it that the guest has.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use crate::Error;

/// Whether two types are the same, but for their lifetimes.
#[inline(always)]
pub fn same<A: ?Sized, B: ?Sized>() -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}

/// # Safety
///
/// `B` must have the lifetimes of `A`, if it is otherwise the same type.
#[inline(always)]
pub unsafe fn cast<A, B>(value: A) -> B {
    assert!(same::<A, B>(), "a stub took the wrong instance");
    // SAFETY: they are one type.
    unsafe { std::mem::transmute_copy(&*ManuallyDrop::new(value)) }
}

/// The error for a type that the guest has no instantiation for.
#[cold]
pub fn no_instance<T: ?Sized>() -> Error {
    Error::invalid(format_args!(
        "the function was not built for `{}`; list that among its `types`",
        std::any::type_name::<T>()
    ))
}

/// A value whose type has parameters, as the same type with those filled in, or the other way.
#[doc(hidden)]
#[macro_export]
macro_rules! __cast {
    ($value:ident as $ty:ty) => {
        // SAFETY: the tool writes both types from one signature, and fills a parameter in only with
        // a type that has no lifetimes.
        unsafe { $crate::__private::rust::cast::<_, $ty>($value) }
    };
}
