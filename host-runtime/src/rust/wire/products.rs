//! References, boxes, tuples, `Option` and `Result`.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

use super::{Keepable, Lift, Lower, Reader, Writer, malformed};
use crate::Result;

impl<S, T: Lower<S>> Lower<S> for &T {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        to.target(|to| to.reference(|to| T::lower(self, to)))
    }
}

impl<'a: 'r, 'r, S, T: Lift<'a, S> + Lower<S> + Keepable + 'a> Lift<'a, S> for &'r T {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        T::lift_ref(from)
    }
}

impl<S, T: Lower<S>> Lower<S> for &[T] {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        to.target(|to| T::lower_slice(self, to))
    }

    fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
        T::lower_slice(self, &mut to.lasting())
    }
}

impl<'a: 'r, 'r, S, T: Lift<'a, S> + Lower<S> + Keepable + 'a> Lift<'a, S> for &'r [T] {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        T::lift_slice(from)
    }
}

impl<S, T: Lower<S>> Lower<S> for Box<T> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        T::lower(self, to)
    }

    fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
        T::give(*self, to)
    }
}

impl<'a, S, T: Lift<'a, S>> Lift<'a, S> for Box<T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.charge(size_of::<T>())?;
        from.nested(|from| T::lift(from).map(Box::new))
    }
}

impl<S, T: ToOwned + Lower<S> + ?Sized> Lower<S> for Cow<'_, T> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        super::lower_temporary::<S, T>(self, to)
    }
}

impl<'a, S, T: ToOwned<Owned: Lift<'a, S>> + ?Sized> Lift<'a, S> for Cow<'_, T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        Lift::lift(from).map(Cow::Owned)
    }
}

impl<S, T: ?Sized> Lower<S> for PhantomData<T> {
    fn lower<'a>(&'a self, _: &mut Writer<'_, 'a>) -> Result<()> {
        Ok(())
    }
}

impl<'a, S, T: ?Sized> Lift<'a, S> for PhantomData<T> {
    fn lift(_: &mut Reader<'_, 'a>) -> Result<Self> {
        Ok(PhantomData)
    }
}

/// An enum of the standard library's, whose variants hold one value at most.
macro_rules! variants {
    ($name:ident<$($param:ident),*> $($tag:literal $variant:ident $(($ty:ident $value:ident))?),*) => {
        impl<S, $($param: Lower<S>),*> Lower<S> for std_types::$name<$($param),*> {
            #[inline]
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                match self {$(
                    Self::$variant$(($value))? => {
                        to.bytes(&[$tag]);
                        $($ty::lower($value, to)?;)?
                    }
                )*}
                Ok(())
            }

            #[inline]
            fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
                match self {$(
                    Self::$variant$(($value))? => {
                        to.bytes(&[$tag]);
                        $($ty::give($value, to)?;)?
                    }
                )*}
                Ok(())
            }
        }

        impl<'a, S, $($param: Lift<'a, S>),*> Lift<'a, S> for std_types::$name<$($param),*> {
            #[inline]
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                match from.array()? {
                    $([$tag] => Ok(Self::$variant$(($ty::lift(from)?))?),)*
                    _ => Err(malformed(stringify!($name))),
                }
            }
        }
    };
}

mod std_types {
    pub use std::cmp::Ordering;
    pub use std::option::Option;
    pub use std::result::Result;
}

variants!(Option<T> 0 None, 1 Some(T value));
variants!(Result<T, E> 0 Ok(T value), 1 Err(E error));
variants!(Ordering<> 0 Less, 1 Equal, 2 Greater);

impl<S, T: Lower<S>> Lower<S> for Range<T> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        self.start.lower(to).and_then(|()| self.end.lower(to))
    }

    fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
        (self.start, self.end).give(to)
    }
}

impl<'a, S, T: Lift<'a, S>> Lift<'a, S> for Range<T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        Ok(T::lift(from)?..T::lift(from)?)
    }
}

macro_rules! tuples {
    (@one $($ty:ident $name:ident)*) => {
        impl<S, $($ty: Lower<S>),*> Lower<S> for ($($ty,)*) {
            #[inline]
            fn lower<'a>(&'a self, _to: &mut Writer<'_, 'a>) -> Result<()> {
                let ($($name,)*) = self;
                $($ty::lower($name, _to)?;)*
                Ok(())
            }

            #[inline]
            fn give(self, _to: &mut Writer<'_, '_>) -> Result<()> {
                let ($($name,)*) = self;
                $($ty::give($name, _to)?;)*
                Ok(())
            }
        }

        impl<'a, S, $($ty: Lift<'a, S>),*> Lift<'a, S> for ($($ty,)*) {
            #[inline]
            fn lift(_from: &mut Reader<'_, 'a>) -> Result<Self> {
                Ok(($($ty::lift(_from)?,)*))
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
