//! The types that WIT has built in.

use super::{Layout, Lift, Lifter, Lower, Lowerer, Type};
use crate::access::not_utf8;
use crate::memory::{Owner, Scalar};
use crate::{Buffer, Error, Plain, Result, Value};

const LIST: Layout = Layout::new(16, 8, 2);

/// Implements [`Type`] from rows of generic parameters, a type and its layout.
macro_rules! layouts {
    ($([$($generics:tt)*] $ty:ty => $layout:expr;)*) => {$(
        impl<$($generics)*> Type for $ty {
            const LAYOUT: Layout = $layout;
        }
    )*};
}

layouts! {
    [] bool => u8::LAYOUT;
    [] char => u32::LAYOUT;
    [] str => LIST;
    [] String => LIST;
    [T] [T] => LIST;
    [T] Vec<T> => LIST;
    [T] Buffer<T> => LIST;
    [T: Type + ?Sized] &T => T::LAYOUT;
    [T: Type] Option<T> => Layout::either(<()>::LAYOUT, T::LAYOUT);
    [T: Type, E: Type] Result<T, E> => Layout::either(T::LAYOUT, E::LAYOUT);
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Type for $ty {
            const LAYOUT: Layout = Layout::new(Self::SIZE, Self::ALIGN, 1);
        }

        impl Lift for $ty {
            #[inline]
            fn lift(from: &mut Lifter<'_>) -> Result<Self> {
                Scalar::lift(from.number(size_of::<Self>())?, Owner::ANY)
            }

            fn lift_all(from: &mut Lifter<'_>, len: usize) -> Result<Vec<Self>> {
                Self::load_all(from.bytes(len * size_of::<Self>())?, Owner::ANY)
            }
        }

        impl Lower for $ty {
            #[inline]
            fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
                to.number(Scalar::lower(*self, &mut { Owner::ANY })?, size_of::<Self>());
                Ok(())
            }

            fn lower_all(values: &[Self], to: &mut Lowerer<'_>) -> Result<()> {
                to.plain_list(values)
            }
        }
    )*};
}

numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl Lift for bool {
    #[inline]
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        match from.number(1)? as u32 {
            0 => Ok(false),
            1 => Ok(true),
            other => Err(Error::invalid(format_args!("{other} is not a valid bool"))),
        }
    }
}

impl Lower for bool {
    #[inline]
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        to.put(&u8::from(*self))
    }
}

impl Lift for char {
    #[inline]
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        Scalar::lift(from.number(4)?, Owner::ANY)
    }
}

impl Lower for char {
    #[inline]
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        to.put(&u32::from(*self))
    }
}

impl Lower for str {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        to.plain_list(self.as_bytes())
    }
}

impl Lift for String {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        Self::from_utf8(from.list()?).map_err(|error| not_utf8(error.utf8_error()))
    }
}

impl Lower for String {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        self.as_str().lower(to)
    }
}

impl<T: Lower> Lower for [T] {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        T::lower_all(self, to)
    }
}

impl<T: Lift> Lift for Vec<T> {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        from.list()
    }
}

impl<T: Lower> Lower for Vec<T> {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        T::lower_all(self, to)
    }
}

/// Only for a result that has no other list beside this one, since the guest frees none of it.
impl<T: Plain + Type> Lift for Buffer<T> {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        from.adopt()
    }
}

impl<T: Lower + ?Sized> Lower for &T {
    #[inline]
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        T::lower_ref(self, to)
    }
}

impl<T: Lift> Lift for Option<T> {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        (from.case::<Self>(2)? == 1).then(|| from.get()).transpose()
    }
}

impl<T: Lower> Lower for Option<T> {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        match self {
            None => to.case::<Self>(0, 2).put(&()),
            Some(value) => to.case::<Self>(1, 2).put(value),
        }
    }
}

impl<T: Lift, E: Lift> Lift for Result<T, E> {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        Ok(match from.case::<Self>(2)? {
            0 => Ok(from.get()?),
            _ => Err(from.get()?),
        })
    }
}

impl<T: Lower, E: Lower> Lower for Result<T, E> {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        match self {
            Ok(value) => to.case::<Self>(0, 2).put(value),
            Err(error) => to.case::<Self>(1, 2).put(error),
        }
    }
}

macro_rules! tuples {
    (@one $($ty:ident $name:ident)*) => {
        impl<$($ty: Type),*> Type for ($($ty,)*) {
            const LAYOUT: Layout = Layout::record(&[$($ty::LAYOUT),*]);
        }

        impl<$($ty: Lift),*> Lift for ($($ty,)*) {
            #[inline]
            fn lift(_from: &mut Lifter<'_>) -> Result<Self> {
                Ok(($(_from.get::<$ty>()?,)*))
            }
        }

        impl<$($ty: Lower),*> Lower for ($($ty,)*) {
            #[inline]
            fn lower(&self, _to: &mut Lowerer<'_>) -> Result<()> {
                let ($($name,)*) = self;
                $(_to.put($name)?;)*
                Ok(())
            }
        }
    };
    () => { tuples!(@one); };
    ($ty:ident $name:ident $($rest:ident)*) => {
        tuples!(@one $ty $name $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
