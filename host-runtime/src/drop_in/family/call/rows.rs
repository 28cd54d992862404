//! Arrays of pointers to the rows of an image.

#![allow(unsafe_code)]

use super::Call;
use super::arguments::array;
use super::perform::Work;
use crate::drop_in::family::table::{Keep, Rows, Scope, This};
use crate::{Context, Error, Ptr, Result};

const POINTER: usize = size_of::<usize>();
/// Vector code may reach this far past the end of a row.
const SLACK: usize = 64;

impl Call<'_> {
    /// `address` is the caller's, and is not null.
    pub(super) fn lower_rows(
        self,
        cx: &mut Context,
        work: &mut Work,
        rows: &Rows,
        address: usize,
    ) -> Result<u64> {
        let scope = self.scope();
        let Some(planes) = &rows.planes else { return lower_plane(cx, work, rows, address, scope) };
        let count = scope.bytes(planes.count, 1)?;
        let described = self.arg(planes.slot).region.after(planes.at).pointer().expose_provenance();
        // SAFETY: the C function requires this many planes, and the struct's array describes each.
        let (pointers, elements) = unsafe {
            (
                array(address, scope.bytes(planes.count, POINTER)?)?,
                array(described, scope.bytes(planes.count, planes.size)?)?,
            )
        };
        let room = work.room(cx, pointers.len(), Keep::Call)?;
        for index in 0..count {
            let scope = Scope { this: This::Caller(elements.after(index * planes.size)), ..scope };
            let plane = lower_plane(
                cx,
                work,
                rows,
                pointers.after(index * POINTER).pointer().expose_provenance(),
                scope,
            )?;
            cx.set(Ptr::<u64>::from_bits(room).at(index), plane)?;
        }
        Ok(room)
    }
}

/// A row that is null stays so.
fn lower_plane(
    cx: &mut Context,
    work: &mut Work,
    rows: &Rows,
    address: usize,
    scope: Scope<'_>,
) -> Result<u64> {
    // SAFETY: the C function requires this many pointers here.
    let (pointers, len) =
        (unsafe { array(address, scope.bytes(rows.count, POINTER)?) }?, scope.bytes(rows.len, 1)?);
    let (count, stride) = (pointers.len() / POINTER, (len + SLACK).next_multiple_of(SLACK));
    let size = count.checked_mul(stride + POINTER).filter(|it| isize::try_from(*it).is_ok());
    let room =
        work.room(cx, size.ok_or_else(|| Error::limit("the rows are too large"))?, Keep::Call)?;
    let list = room + (count * stride) as u64;
    for index in 0..count {
        let pointer = pointers.after(index * POINTER).pointer().expose_provenance();
        // SAFETY: the C function requires each row that is not null to have this length.
        let (row, guest) = (
            unsafe { array(pointer, if pointer == 0 { 0 } else { len }) }?,
            room + (index * stride) as u64,
        );
        cx.set(Ptr::<u64>::from_bits(list).at(index), if row.is_null() { 0 } else { guest })?;
        if rows.is_output {
            work.rest().rows.push((row, guest));
        } else {
            cx.view_at_mut(guest, row.len())?.copy_from_slice(row.bytes(row.len()));
        }
    }
    Ok(list)
}

/// Copies the rows that the guest has filled, which are all unless it has `written` fewer.
pub(super) fn deliver(cx: &Context, work: &mut Work, written: Option<i128>) -> Result<()> {
    let rows = &work.rest().rows[..];
    let filled = written.map_or(Some(rows), |count| rows.get(..usize::try_from(count).ok()?));
    let mut filled =
        filled.ok_or_else(|| Error::invalid("it filled more rows than it was given"))?.iter();
    filled.try_for_each(|(row, guest)| cx.view_at(*guest, row.len()).map(|bytes| row.write(bytes)))
}
