//! Functions that fill an image a few rows at a time, through an array of pointers.

use super::{Room, count};
use crate::entry::as_one_call;
use crate::instance::Wraps;
use crate::{Buffer, Context, Error, ErrorKind, Ptr, Result};

/// Calls `fill` with the pointers to the rows that are left until there are none, under one
/// deadline. It tells how many rows it has filled.
pub fn rows<L: Wraps + ?Sized>(
    library: &mut L,
    (row_len, rows): (i128, i128),
    max: usize,
    mut fill: impl FnMut(&mut L, Ptr<Ptr<u8>>) -> Result<i128>,
) -> Result<Buffer> {
    let cx = library.unwrap_mut();
    let (row_len, rows) = (row_len.max(0), if row_len > 0 { rows.max(0) } else { 0 });
    let room = Room::<u8>::within(cx, row_len.saturating_mul(rows), max)?;
    let (image, rows) = (room.span(), rows as usize);
    let table = cx.alloc::<Ptr<u8>>(rows)?;
    for row in 0..rows {
        cx.set(table.ptr().at(row), image.ptr().at(row * row_len as usize))?;
    }
    as_one_call(cx.machine_mut(), |machine| {
        let (library, mut done) = (L::wrap_mut(Context::new_mut(machine)), 0);
        while done < rows {
            let claimed = fill(library, table.ptr().at(done))?;
            done += match count(library.unwrap_mut(), claimed, rows - done)? {
                0 => return Err(Error::new(ErrorKind::Library, None, "the image ends early")),
                filled => filled,
            };
        }
        Ok(())
    })?;
    let len = image.len();
    room.finish(cx, len)
}
