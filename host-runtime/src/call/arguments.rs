//! Typed calls: tuples of scalars in, at most one scalar out.

use crate::instance::Target;
use crate::memory::{Core, Owner, Scalar};
use crate::module::own_export;
use crate::{Context, Error, Result};

pub trait Arguments: Sized {
    const CORE: &'static [Core];
    const OWNED: bool;
    type Bits: AsRef<[u64]>;

    fn lower(self, owner: &mut Owner) -> Result<Self::Bits>;
    fn lift(bits: &[u64], owner: Owner) -> Result<Self>;
}

pub trait Returned: Sized {
    const CORE: Option<Core>;
    const OWNED: bool;

    fn lower(self, owner: &mut Owner) -> Result<u64>;
    fn lift(bits: u64, owner: Owner) -> Result<Self>;
}

impl Returned for () {
    const CORE: Option<Core> = None;
    const OWNED: bool = false;

    #[inline]
    fn lower(self, _: &mut Owner) -> Result<u64> {
        Ok(0)
    }

    #[inline]
    fn lift(_: u64, _: Owner) -> Result<Self> {
        Ok(())
    }
}

impl<T: Scalar> Returned for T {
    const CORE: Option<Core> = Some(T::CORE);
    const OWNED: bool = T::OWNED;

    #[inline]
    fn lower(self, owner: &mut Owner) -> Result<u64> {
        Scalar::lower(self, owner)
    }

    #[inline]
    fn lift(bits: u64, owner: Owner) -> Result<Self> {
        Scalar::lift(bits, owner)
    }
}

macro_rules! tuples {
    (@one $($ty:ident $name:ident)*) => {
        impl<$($ty: Scalar),*> Arguments for ($($ty,)*) {
            const CORE: &'static [Core] = &[$($ty::CORE),*];
            const OWNED: bool = false $(|| $ty::OWNED)*;
            type Bits = [u64; <[&str]>::len(&[$(stringify!($ty)),*])];

            #[inline]
            fn lower(self, _owner: &mut Owner) -> Result<Self::Bits> {
                let ($($name,)*) = self;
                Ok([$(Scalar::lower($name, _owner)?),*])
            }

            #[inline]
            fn lift(bits: &[u64], _owner: Owner) -> Result<Self> {
                match *bits {
                    [$($name),*] => Ok(($(Scalar::lift($name, _owner)?,)*)),
                    _ => Err(Error::invalid("a call has the wrong number of arguments")),
                }
            }
        }
    };
    () => { tuples!(@one); };
    ($ty:ident $name:ident $($rest:ident)*) => {
        tuples!(@one $ty $name $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);

/// Calls the function at `index` in the module's list of exports.
#[inline]
pub fn call<A: Arguments, R: Returned>(cx: &mut Context, index: u32, args: A) -> Result<R> {
    call_target(cx, Target::Export(own_export(index)), args)
}

#[inline]
pub(super) fn call_target<A: Arguments, R: Returned>(
    cx: &mut Context,
    target: Target,
    args: A,
) -> Result<R> {
    let mut owner = if A::OWNED || R::OWNED { cx.state().owner } else { Owner::ANY };
    let args = args.lower(&mut owner)?;
    let (machine, args) = (cx.machine_mut(), args.as_ref());
    let result = match target {
        Target::Export(index) => machine.call(index, args),
        Target::Table(index, signature) => machine.call_table(index, signature, args),
    };
    R::lift(result?, owner)
}
