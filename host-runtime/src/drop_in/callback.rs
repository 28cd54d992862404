//! The caller's C callbacks. They get copies of the guest's arrays, and the caller's own pointers
//! whatever the guest passes in their place.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::atomic::Ordering;

use super::perform::Site;
use super::table::{Callback, Given};
use super::value::{Kept, Value};
use crate::call::{Arguments, Returned};
use crate::memory::Owner;
use crate::{Context, Error, FnPtr, Ptr, Result};

/// The most strings in a list. They may overlap in the guest, so their bytes are limited too.
const MAX_STRINGS: usize = 1 << 20;

/// A callback over the bits of its arguments.
pub type Body = Box<dyn FnMut(&mut Context, &[u64]) -> Result<u64> + Send>;

/// Puts `body` in the guest's table, as a function from the tuple `A` to `R`.
pub fn install<A, R>(cx: &mut Context, mut body: Body) -> Result<(u64, Kept)>
where
    A: Arguments + 'static,
    R: Returned + 'static,
{
    let callback = crate::call::callback::<Context, FnPtr<A, R>>(cx, move |cx, args: A| {
        R::lift(body(cx, args.lower(&mut { Owner::ANY })?.as_ref())?, Owner::ANY)
    })?;
    let index = crate::memory::Scalar::lower(callback.ptr(), &mut { Owner::ANY })?;
    Ok((index, Box::new(callback)))
}

pub(super) fn add(
    cx: &mut Context,
    site: &Site,
    table: &'static Callback,
    function: usize,
    context: Option<usize>,
) -> Result<(u64, Kept)> {
    let (door, subject) = (site.home.door.clone(), site.subject);
    let stored = site.handle.map(|handle| handle.context.clone()).unwrap_or_default();
    let body = move |cx: &mut Context, bits: &[u64]| {
        let context = context.unwrap_or_else(|| stored.load(Ordering::Relaxed));
        let mut copies = Copies::default();
        let args = copies.arguments(cx, table, bits, context, subject)?;
        // SAFETY: the caller passed a function of this signature and keeps it valid, with its
        // context, for as long as the recipe says. Each other pointer is to a copy of its length.
        let result = door.visit(cx, table, || unsafe { (table.invoke)(function, &args) })?;
        for (at, len, copy) in &copies.outputs {
            cx.view_at_mut(*at, *len)?.copy_from_slice(&bytemuck::cast_slice(copy)[..*len]);
        }
        Ok(table.result.map_or(0, |number| number.decode(result) as u64))
    };
    (table.install)(cx, Box::new(body))
}

/// What the arguments of one call point to.
#[derive(Default)]
struct Copies {
    inputs: Vec<Vec<u64>>,
    outputs: Vec<(u64, usize, Vec<u64>)>,
    strings: Vec<CString>,
    lists: Vec<Vec<usize>>,
    string_bytes: usize,
}

impl Copies {
    fn arguments(
        &mut self,
        cx: &Context,
        table: &Callback,
        bits: &[u64],
        context: usize,
        subject: usize,
    ) -> Result<Vec<u64>> {
        let given = || table.params.iter().zip(bits.iter().copied());
        let number = |(given, bits): (&Given, u64)| match given {
            Given::Number(number) => Value::Number(number.decode(bits)),
            _ => Value::Absent,
        };
        let scope: Vec<_> = given().map(number).collect();
        let arguments = given().zip(&scope).map(|((given, at), value)| {
            Ok(match given {
                Given::Number(number) => {
                    let value = value.number().filter(|value| number.allows(*value));
                    return Ok(
                        value.ok_or_else(|| Error::invalid("a value is not of its type"))? as u64
                    );
                }
                Given::Context => context,
                Given::Subject => subject,
                Given::Input { size, len } => {
                    let input = cx.view_at(at, len.bytes(*size, &scope, &[])?)?;
                    let mut copy = vec![0; input.len().div_ceil(8)];
                    bytemuck::cast_slice_mut(&mut copy)[..input.len()].copy_from_slice(input);
                    self.inputs.push_mut(copy).as_mut_ptr().expose_provenance()
                }
                Given::Output { size, len } => {
                    let len = cx.view_at(at, len.bytes(*size, &scope, &[])?)?.len();
                    let (.., copy) = self.outputs.push_mut((at, len, vec![0; len.div_ceil(8)]));
                    copy.as_mut_ptr().expose_provenance()
                }
                Given::String { optional: true } if at == 0 => 0,
                Given::String { .. } => self.string(cx, at)?,
                Given::Strings => self.list(cx, at)?,
            } as u64)
        });
        arguments.collect()
    }

    fn string(&mut self, cx: &Context, at: u64) -> Result<usize> {
        let text = cx.view_c_str(Ptr::from_bits(at))?;
        self.string_bytes += text.count_bytes();
        if self.string_bytes > cx.state().limits.memory || self.strings.len() == MAX_STRINGS {
            return Err(Error::limit("a callback's strings are larger than the sandbox"));
        }
        Ok(self.strings.push_mut(text.to_owned()).as_ptr().expose_provenance())
    }

    fn list(&mut self, cx: &Context, at: u64) -> Result<usize> {
        let mut list = Vec::new();
        loop {
            match cx.get(Ptr::<u64>::from_bits(at).at(list.len()))? {
                0 => break,
                text => list.push(self.string(cx, text)?),
            }
        }
        list.push(0);
        Ok(self.lists.push_mut(list).as_mut_ptr().expose_provenance())
    }
}

/// What the host's C passes in one register.
pub trait Word {
    fn from_word(bits: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! words {
    ($($($ty:ty),+ => |$bits:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$($(
        impl Word for $ty {
            fn from_word($bits: u64) -> Self {
                $from
            }

            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )+)*};
}

words! {
    u8, i8, u16, i16, u32, i32, i64, usize, isize => |bits| bits as Self, |value| value as u64;
    u64 => |bits| bits, |value| value;
    f32 => |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64 => |bits| f64::from_bits(bits), |value| value.to_bits();
    *mut u8 => |bits| std::ptr::with_exposed_provenance_mut(bits as usize), |value| value.addr() as u64;
    () => |_| (), |()| 0;
}

/// The parameters of a C function of the host's.
pub trait Words {
    /// # Safety
    ///
    /// See [`invoke`].
    unsafe fn invoke<R: Word>(function: *const (), args: &[u64]) -> R;
}

macro_rules! signatures {
    (@one $($ty:ident)*) => {
        impl<$($ty: Word),*> Words for ($($ty,)*) {
            unsafe fn invoke<R: Word>(function: *const (), args: &[u64]) -> R {
                let mut _args = args.iter().copied();
                // SAFETY: the caller vouches for the signature and the arguments.
                unsafe {
                    let function: unsafe extern "C" fn($($ty),*) -> R = std::mem::transmute(function);
                    function($($ty::from_word(_args.next().unwrap_or(0))),*)
                }
            }
        }
    };
    () => { signatures!(@one); };
    ($first:ident $($rest:ident)*) => {
        signatures!(@one $first $($rest)*);
        signatures!($($rest)*);
    };
}

signatures!(A B C D E F G H I J K L M N O P);

/// Calls a C function of the host's from the tuple `A` to `R`.
///
/// # Safety
///
/// It must have that signature, and the arguments must be valid for it.
pub unsafe fn invoke<A: Words, R: Word>(function: usize, args: &[u64]) -> u64 {
    // SAFETY: the caller vouches for both.
    unsafe { A::invoke::<R>(std::ptr::with_exposed_provenance(function), args) }.to_word()
}
