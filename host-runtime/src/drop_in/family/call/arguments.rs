//! Reads a call's arguments from the caller: only what the table marks as input.

#![allow(unsafe_code)]

use super::{Call, Table};
use crate::drop_in::caller::Region;
use crate::drop_in::family::described::Described;
use crate::drop_in::family::state::{Destructor, HEADER};
use crate::drop_in::family::table::{Arg, Input, Kind, Life, Pass, Token, Use};
use crate::{Error, Result};

impl<'a, T: Table> Call<'a, T> {
    /// Reads the numbers and the pointers. An array has no more than its first element so far.
    ///
    /// # Safety
    ///
    /// As for [`run`](super::run).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn capture(mut self, addresses: &[*const u8]) -> Result<Self> {
        let (routine, mut has_stray) = (self.routine(), false);
        // SAFETY: the table has the size of each argument, which `__shim!` asserts, and the size of
        // what each points to.
        unsafe {
            each!(at, pass in routine, T => {
                let own = Region::new(addresses[at], routine.slots[at].size);
                let (bits, region) = match pass {
                    _ if at == routine.last() => (0, own),
                    Pass::Number(number) => (own.number(number) as u64, Region::NULL),
                    Pass::Struct(it) if it.by_value => (0, own),
                    Pass::Ignored => (0, Region::NULL),
                    Pass::Member(it) => member(it, own),
                    Pass::Out { reads: Some(kind), .. } if !own.pointer().is_null() => {
                        (token(kind, own.follow(8)), own.follow(8))
                    }
                    _ => {
                        let bits = own.pointer().expose_provenance() as u64;
                        has_stray |= matches!(pass, Pass::Null) && bits != 0;
                        (bits, match pass {
                            Pass::Struct(it) => own.follow(it.layout.size),
                            Pass::Input(Input { size, .. }) => own.follow(*size),
                            Pass::Out { .. } => own.follow(8),
                            _ => Region::NULL,
                        })
                    }
                };
                self.args[at].set(Arg { bits, region, guest: 0 });
            });
        }
        if has_stray {
            return Err(Error::invalid("a pointer that the sandbox cannot follow is not null"));
        }
        self.described = routine.subject.and_then(
            #[inline(always)]
            |at| self.described_at(at),
        );
        Ok(self)
    }

    #[inline(always)]
    pub(super) fn is_permitted(self) -> bool {
        self.routine().requires.is_none_or(
            #[inline(always)]
            |it| self.scope().holds(it),
        )
    }

    /// Gives the arrays their lengths.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn measure_arrays(self) -> Result<()> {
        let scope = self.scope();
        each!(at, pass in self.routine(), T => {
            let arg = self.arg(at);
            let len = match pass {
                Pass::Input(it) if arg.bits != 0 => match it.len {
                    Some(len) if !it.is_string || !matches!(len(&scope), Ok(..0)) => Some(scope.bytes(len, it.size)?),
                    // SAFETY: the table has a string here, which has no other length.
                    _ => Some(unsafe { Region::of_string(arg.bits as usize) }.len()),
                },
                Pass::Output { size, len, .. } => Some(scope.bytes(*len, *size)?),
                _ => None,
            };
            if let Some(len) = len {
                // SAFETY: the C function requires an array of this many bytes here.
                self.args[at].set(Arg { region: unsafe { array(arg.bits as usize, len) }?, ..arg });
            }
        });
        Ok(())
    }

    /// The described member in a slot.
    #[inline(always)]
    pub(super) fn described_at(self, at: usize) -> Option<&'a Described> {
        match self.routine().slots[at].pass {
            Pass::Member(it) if it.kind.life != Life::Fixed && self.replayed().is_none() => {
                // SAFETY: C requires null or a member that has not been freed.
                unsafe { Described::at(self.arg(at).bits as usize) }
            }
            _ => None,
        }
    }

    /// Frees the described subject.
    #[inline(always)]
    pub(super) fn free_described(self, at: usize) {
        if self.described().is_some() {
            // SAFETY: the caller has passed it to be freed, and the call ends here.
            unsafe { Described::free(self.arg(at).bits as usize) };
        }
    }

    /// The function that the caller has passed for the argument in `slot`. Only one may be made for
    /// a call.
    #[inline(always)]
    pub(super) fn destructor_of(self, slot: usize) -> Option<Destructor> {
        let argument = self.arg(slot).bits as usize;
        each!(at, pass in self.routine(), T => {
            let function = self.arg(at).bits as usize;
            let is_for_it = match *pass {
                Pass::Destructor { of, instead: None } => of == slot,
                Pass::Destructor { of, instead } => of == slot && argument != 0 && instead != Some(function as i64),
                Pass::Notification => matches!(self.routine().slots[slot].pass, Pass::Context),
                _ => false,
            };
            if is_for_it && function != 0 {
                // SAFETY: the table has such a function there.
                return Some(unsafe { Destructor::new(function, argument, matches!(pass, Pass::Notification)) });
            }
        });
        None
    }
}

impl Call<'_> {
    /// Frees an input that the library would have freed.
    pub(super) fn free_taken(self, at: usize) {
        // SAFETY: the caller has it from a shim, and so from `malloc`, and has given it away.
        unsafe {
            crate::drop_in::caller::free(std::ptr::with_exposed_provenance_mut(
                self.arg(at).bits as usize,
            ))
        }
    }
}

/// # Safety
///
/// The address must be null, or that of `len` bytes which are valid for the call.
#[inline(always)]
pub(super) unsafe fn array(address: usize, len: usize) -> Result<Region> {
    if address == 0 && len > 0 {
        return Err(Error::invalid("an array with a length is null"));
    }
    // SAFETY: the caller vouches for it.
    Ok(unsafe { Region::new(std::ptr::with_exposed_provenance(address), len) })
}

/// The token of a member, and its struct. One that the call makes a member starts as zeros.
///
/// # Safety
///
/// `at` must hold null or a pointer to such a member.
#[inline(always)]
unsafe fn member(member: &Use, at: Region) -> (u64, Region) {
    // SAFETY: the caller vouches for it.
    let region = unsafe { at.follow(member.size) };
    if let (Some((_, set)), false) = (member.init, region.is_null()) {
        let pointers: Vec<_> =
            set.iter().map(|at| region.after(*at).pointer().expose_provenance()).collect();
        region.zero();
        set.iter().zip(pointers).for_each(|(at, pointer)| region.after(*at).set_pointer(pointer));
    }
    // SAFETY: as above.
    (unsafe { token(member.kind, at) }, region)
}

/// # Safety
///
/// As for [`member`].
#[inline(always)]
unsafe fn token(kind: &Kind, at: Region) -> u64 {
    let pointer = at.pointer();
    let place = match kind.token {
        Token::Header if !pointer.is_null() => pointer.wrapping_sub(HEADER),
        Token::Field(offset) if !pointer.is_null() => pointer.wrapping_add(offset),
        _ => return pointer.expose_provenance() as u64,
    };
    // SAFETY: the host's copy of a struct has a header, and the caller's own has this field.
    unsafe { Region::new(place, size_of::<usize>()) }.pointer().addr() as u64
}
