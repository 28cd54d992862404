//! The numbers and the opaque pointers of one struct.
//!
//! An opaque pointer is an address in a guest. The caller gets it with the family's stamp on top,
//! which leads its next call to that family, and tells it from those of other families.

use crate::drop_in::caller::Region;
use crate::drop_in::family::state::{Stamp, stale};
use crate::drop_in::family::table::{Layout, Scope, This};
use crate::drop_in::table::bits_of;
use crate::{Error, Result};

/// The family that the caller's struct belongs to, if it has an opaque pointer that is set.
#[inline(always)]
pub fn stamp_of(layout: &Layout, from: Region) -> Option<Stamp> {
    let mut stamps = layout.opaques.iter().map(
        #[inline(always)]
        |at| Stamp::of(from.after(*at).pointer().addr() as u64),
    );
    stamps.find(|it| it.0 != 0)
}

#[inline(always)]
pub fn send(layout: &Layout, from: Region, to: &mut [u8], stamp: Stamp) -> Result<()> {
    for &(at, len) in layout.runs {
        to[at..][..len].copy_from_slice(from.after(at).bytes(len));
    }
    for &at in layout.opaques {
        let pointer = from.after(at).pointer().addr() as u64;
        if pointer != 0 && Stamp::of(pointer) != stamp {
            return Err(stale());
        }
        to[at..][..8].copy_from_slice(&u64::from(pointer as u32).to_le_bytes());
    }
    Ok(())
}

/// `bytes` are the guest's.
#[inline(always)]
pub fn check(layout: &Layout, bytes: &[u8], scope: Scope<'_>) -> Result<()> {
    #[cold]
    fn invalid() -> Error {
        Error::invalid("a field has no value of its type")
    }
    for (at, number) in layout.checked {
        if !number.allows(number.decode(bits_of(&bytes[*at..][..number.size]))) {
            return Err(invalid());
        }
    }
    for &at in layout.opaques {
        if bits_of(&bytes[at..][..8]) >> 32 != 0 {
            return Err(invalid());
        }
    }
    Scope { this: This::Guest(bytes), ..scope }.ensure(layout.ensures)
}

/// `bytes` must have passed [`check`], and no guest may have run since.
#[inline(always)]
pub fn deliver(layout: &Layout, bytes: &[u8], to: Region, stamp: Stamp) {
    for &(at, len) in layout.runs {
        to.after(at).write(&bytes[at..][..len]);
    }
    for &at in layout.opaques {
        let address = bits_of(&bytes[at..][..8]);
        let pointer = if address == 0 { 0 } else { u64::from(stamp.0) << 32 | address };
        to.after(at).set_pointer(pointer as usize);
    }
}

/// Gives an output that no guest has written valid values. `is_fault` is false if the call is to
/// count as a success.
pub fn blank(layout: &Layout, to: Region, is_fault: bool) {
    to.zero();
    for (at, number) in layout.checked {
        to.after(*at)
            .set_number(number, number.fault.filter(|_| is_fault).unwrap_or(number.blank()));
    }
}
