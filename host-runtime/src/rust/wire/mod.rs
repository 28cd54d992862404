//! How Rust values are written into a message and read from one.
//!
//! The guest is built from these same files, with a [`Writer`] and a [`Reader`] of its own. All the
//! checks of the guest's data that are not in here are in the host's `Reader`.
//!
//! `S` is any type of the crate that makes the call. It lets that crate implement the traits for
//! the types of another.
//!
//! | File | The types that it covers |
//! |---|---|
//! | `numbers.rs` | Numbers, `bool` and `char`. |
//! | `products.rs` | References, boxes, tuples, `Option` and `Result`. |
//! | `collections.rs` | Sequences, sets and maps. |
//! | `standard.rs` | Text, paths, time and errors. |

mod collections;
mod numbers;
mod products;
mod standard;

pub use numbers::Bits;

use super::{Keepable, Reader, Writer};
use crate::{Error, Result};

/// A type that can be sent.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross the boundary of a sandbox",
    note = "pass numbers, strings, collections or types with public fields, or mark the type with \
            `#[wasmify_runtime::sandbox]` so that it lives in the sandbox"
)]
pub trait Lower<S> {
    /// Writes a value that its owner keeps.
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()>;

    /// Writes a value whose handles and buffers go to the receiver. Only the guest calls this.
    fn give(self, to: &mut Writer<'_, '_>) -> Result<()>
    where
        Self: Sized,
    {
        self.lower(&mut to.briefly())
    }

    /// [`lower`](Self::lower) for a sequence.
    fn lower_all<'a>(items: &'a [Self], to: &mut Writer<'_, 'a>) -> Result<()>
    where
        Self: Sized,
    {
        to.length(items.len())?;
        items.iter().try_for_each(|item| item.lower(to))
    }

    /// Writes a sequence that is borrowed.
    fn lower_slice<'a>(items: &'a [Self], to: &mut Writer<'_, 'a>) -> Result<()>
    where
        Self: Sized,
    {
        to.reference(|to| Self::lower_all(items, to))
    }

    /// [`give`](Self::give) for a sequence.
    fn give_all(items: Vec<Self>, to: &mut Writer<'_, '_>) -> Result<()>
    where
        Self: Sized,
    {
        to.length(items.len())?;
        items.into_iter().try_for_each(|item| item.give(to))
    }
}

/// A type that can be received. What it borrows lives for `'a`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross the boundary of a sandbox",
    note = "pass numbers, strings, collections or types with public fields, or mark the type with \
            `#[wasmify_runtime::sandbox]` so that it lives in the sandbox"
)]
pub trait Lift<'a, S>: Sized {
    /// Reads a value, and validates it.
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self>;

    /// Reads a sequence.
    fn lift_all(from: &mut Reader<'_, 'a>) -> Result<Vec<Self>> {
        let count = from.count::<Self>()?;
        from.nested(|from| {
            let mut items = Vec::with_capacity(count);
            for _ in 0..count {
                items.push(Self::lift(from)?);
            }
            Ok(items)
        })
    }

    /// Reads a sequence that is borrowed.
    fn lift_slice(from: &mut Reader<'_, 'a>) -> Result<&'a [Self]>
    where
        Self: Lower<S> + Keepable + 'a,
    {
        from.kept_slice::<S, Self>()
    }

    /// Reads a sequence that is to replace what a `&mut [Self]` holds.
    fn lift_update<'m>(from: &mut Reader<'m, 'a>) -> Result<Update<'m, Self>> {
        Self::lift_all(from).map(Update::Values)
    }

    /// Reads a value that is borrowed.
    fn lift_ref(from: &mut Reader<'_, 'a>) -> Result<&'a Self>
    where
        Self: Lower<S> + Keepable + 'a,
    {
        from.kept::<S, Self>()
    }
}

/// The validated new contents of a slice.
pub enum Update<'m, T> {
    /// Values that have been read one by one.
    Values(Vec<T>),
    /// Numbers, still in the sender's memory, and the function that copies them.
    Bytes(&'m [u8], fn(&[u8], &mut [T])),
}

impl<T> Update<'_, T> {
    /// Checks that it has as many values as the slice.
    pub fn of_length(self, expected: usize) -> Result<Self> {
        let found = match &self {
            Self::Values(values) => values.len(),
            Self::Bytes(bytes, _) => bytes.len() / size_of::<T>(),
        };
        if found == expected { Ok(self) } else { Err(wrong_length(found, expected)) }
    }

    /// Overwrites the slice.
    pub fn apply(self, slice: &mut [T]) {
        match self {
            Self::Values(values) => slice.iter_mut().zip(values).for_each(|(old, new)| *old = new),
            Self::Bytes(bytes, copy) => copy(bytes, slice),
        }
    }
}

/// The start and the end of a part of a slice.
pub fn range_of<T>(whole: *const [T], part: *const [T]) -> Result<(u32, u32)> {
    let start = part.addr().wrapping_sub(whole.addr()) / size_of::<T>().max(1);
    match start.saturating_add(part.len()) {
        end if end <= whole.len() => Ok((start as u32, end as u32)),
        _ if part.is_empty() => Ok((0, 0)),
        _ => Err(Error::invalid("a slice lies outside the `&mut` argument that it borrows from")),
    }
}

/// The part that [`range_of`] has described.
pub fn part_at<T>(whole: &[T], (start, end): (u32, u32)) -> Result<&[T]> {
    whole.get(start as usize..end as usize).ok_or_else(|| malformed("range"))
}

fn wrong_length(found: usize, expected: usize) -> Error {
    Error::invalid(format_args!("{found} values where {expected} belong"))
}

/// The error for data that is no value of the type with this name.
#[cold]
pub fn malformed(name: &str) -> Error {
    Error::invalid(format_args!("the data is no valid `{name}`"))
}

/// Writes a value that exists only to be sent.
pub fn lower_temporary<S, T: Lower<S> + ?Sized>(value: &T, to: &mut Writer<'_, '_>) -> Result<()> {
    value.lower(&mut to.briefly())
}
