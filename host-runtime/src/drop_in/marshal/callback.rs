//! Forwards a guest's call to a C callback of the caller's. The callback gets copies of the guest's
//! arrays, and the caller's own pointers whatever the guest passes in their place.

#![allow(unsafe_code)]

use std::ffi::CString;

use crate::call::{Arguments, Returned};
use crate::drop_in::caller::{CallerFunction, Value};
use crate::drop_in::table::{Body, Callback, Given, Kept, bits_of};
use crate::memory::Owner;
use crate::{Context, Error, FnPtr, Ptr, Result};

/// The most strings in a list. They may overlap in the guest, so their bytes are limited too.
const MAX_STRINGS: usize = 1 << 20;

/// Decides which pointers a call's callbacks get, and when they may run.
pub(crate) trait Callbacks {
    /// Puts a function that [`forward`]s to `function` in the guest's table, and gives its index.
    fn add(&self, cx: &mut Context, function: CallerFunction) -> Result<(u64, Kept)>;
    /// What the guest gets for a context. One that is `kept` is for later callbacks too.
    fn context(&self, address: usize, kept: bool) -> u64;
}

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

/// Calls `function` for a guest that has passed `bits`. `pointer` gives the caller's value for a
/// context or a handle. `admit` is given the call itself, and either makes it or refuses.
pub(crate) fn forward(
    cx: &mut Context,
    function: CallerFunction,
    bits: &[u64],
    mut pointer: impl FnMut(&Context, &Given, u64) -> Result<usize>,
    admit: impl FnOnce(&mut Context, &dyn Fn() -> u64) -> Result<u64>,
) -> Result<u64> {
    let (table, mut copies) = (function.table(), Copies::default());
    let args = copies.arguments(cx, table, bits, &mut pointer)?;
    // SAFETY: the caller passed a function of this signature and keeps it valid, with its context,
    // for as long as the recipe says. `Copies::arguments` has checked each number against its type,
    // and made each other pointer lead to a copy of the stated length.
    let result = admit(cx, &|| unsafe { (table.invoke)(function.address(), &args) })?;
    copies.write_back(cx)?;
    Ok(table.result.map_or(0, |number| number.decode(result) as u64))
}

/// What the arguments of one call point to.
#[derive(Default)]
pub(crate) struct Copies {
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
        pointer: &mut dyn FnMut(&Context, &Given, u64) -> Result<usize>,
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
                    let value = value.map(|value| value as u64);
                    return value.ok_or_else(|| Error::invalid("a value is not of its type"));
                }
                Given::Context | Given::Subject => pointer(cx, given, at)?,
                Given::Input { size, len } => {
                    self.input(cx.view_at(at, len.bytes(*size, &scope, &[])?)?)
                }
                Given::Output { size, len } => {
                    self.output(cx, at, len.bytes(*size, &scope, &[])?)?
                }
                Given::String { optional: true } if at == 0 => 0,
                Given::String { .. } => self.string(cx, at)?,
                Given::Strings => self.list(cx, at)?,
            } as u64)
        });
        arguments.collect()
    }

    /// The address of an aligned copy.
    pub fn input(&mut self, bytes: &[u8]) -> usize {
        let mut copy = vec![0; bytes.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut copy)[..bytes.len()].copy_from_slice(bytes);
        self.inputs.push_mut(copy).as_mut_ptr().expose_provenance()
    }

    /// The address of zeroed room for what the guest is to get at `at`.
    pub fn output(&mut self, cx: &Context, at: u64, len: usize) -> Result<usize> {
        let len = cx.view_at(at, len)?.len();
        Ok(self
            .outputs
            .push_mut((at, len, vec![0; len.div_ceil(8)]))
            .2
            .as_mut_ptr()
            .expose_provenance())
    }

    /// What the callback has stored in the room at this address.
    pub fn output_at(&self, address: usize) -> &[u8] {
        let found = self.outputs.iter().find(|it| it.2.as_ptr().addr() == address);
        found.map_or(&[], |(_, len, copy)| &bytemuck::cast_slice(copy)[..*len])
    }

    pub fn write_back(&self, cx: &mut Context) -> Result<()> {
        for (at, len, copy) in &self.outputs {
            cx.view_at_mut(*at, *len)?.copy_from_slice(&bytemuck::cast_slice(copy)[..*len]);
        }
        Ok(())
    }

    pub fn string(&mut self, cx: &Context, at: u64) -> Result<usize> {
        let text = cx.view_c_str(Ptr::from_bits(at))?;
        self.string_bytes += text.count_bytes();
        if self.string_bytes > cx.state().limits.memory || self.strings.len() == MAX_STRINGS {
            return Err(Error::limit("a callback's strings are larger than the sandbox"));
        }
        Ok(self.strings.push_mut(text.to_owned()).as_ptr().expose_provenance())
    }

    /// An array of `len` bytes of pointers, each of which `item` turns into the caller's.
    pub fn array(
        &mut self,
        cx: &Context,
        at: u64,
        len: usize,
        mut item: impl FnMut(&mut Self, u64) -> Result<usize>,
    ) -> Result<usize> {
        if len > 8 * MAX_STRINGS {
            return Err(Error::limit("a callback's array has too many pointers"));
        }
        let bytes = if len == 0 { &[] } else { cx.view_at(at, len)? };
        let list = bytes.chunks(8).map(|it| item(self, bits_of(it))).collect::<Result<_>>()?;
        Ok(self.lists.push_mut(list).as_mut_ptr().expose_provenance())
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
