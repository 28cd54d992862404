//! Where the arguments and the result of one call are.

#![allow(unsafe_code)]

use super::Region;
use crate::drop_in::table::{Function, Kind, Shape, Usage};

/// The regions of one call, with the table that describes them.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub(super) function: &'static Function,
    pub(super) args: &'a [Region],
    pub(super) result: Region,
}

/// The caller's pointer for a handle: either its token, or a struct that holds the token.
#[derive(Clone, Copy)]
pub struct HandlePointer {
    pub kind: &'static Kind,
    /// The struct. A token has an address and no bytes.
    pub region: Region,
}

impl<'a> Frame<'a> {
    /// # Safety
    ///
    /// `function` must describe the regions, and the arguments must be what the C function
    /// requires of its callers. Every pointer that this folder follows rests on that.
    #[inline(always)]
    pub unsafe fn new(function: &'static Function, args: &'a [Region], result: Region) -> Self {
        Self { function, args, result }
    }

    pub fn function(&self) -> &'static Function {
        self.function
    }

    #[inline(always)]
    pub fn result(&self) -> Region {
        self.result
    }

    /// The call's subject, and how the function uses it.
    #[inline(always)]
    pub fn subject(&self) -> Option<(HandlePointer, Usage)> {
        let (slot, kind, usage) = self.function.subject()?;
        Some((HandlePointer { kind, region: self.pointee(slot) }, usage))
    }

    /// The first parameter that is a number.
    pub fn first_number(&self) -> Option<i64> {
        self.function.params().iter().zip(self.args).find_map(|(slot, at)| match &slot.shape {
            Shape::Number(number) => Some(at.number(number) as i64),
            _ => None,
        })
    }

    /// Makes the subject's struct a copy of another of the caller's, if the function does that.
    pub fn copy_subject(&self) {
        if let (Some(to), Some(from)) = (self.function.subject, self.function.copies) {
            self.pointee(to).copy_from(self.pointee(from));
        }
    }

    /// What a parameter points to, if that is one value or a handle. Otherwise it is null.
    #[inline(always)]
    pub(super) fn pointee(&self, slot: usize) -> Region {
        let len = match self.function.slots[slot].shape {
            Shape::Cell { to, .. } => to.size,
            Shape::Handle { kind, .. } => kind.object.map_or(0, |(size, _)| size),
            _ => return Region::default(),
        };
        // SAFETY: the table has a pointer here, to something of this size.
        unsafe { self.args[slot].follow(len) }
    }
}

impl HandlePointer {
    /// The token, or 0 if there is none.
    #[inline(always)]
    pub fn token(self) -> usize {
        self.state().map_or(self.region.address(), |state| state.pointer().addr())
    }

    /// Stores a token in the caller's struct, if the handle is one.
    pub fn set_token(self, token: usize) {
        self.state().into_iter().for_each(|state| state.set_pointer(token));
    }

    #[inline(always)]
    fn state(self) -> Option<Region> {
        let (_, offset) = self.kind.object.filter(|_| !self.region.is_null())?;
        Some(self.region.after(offset))
    }
}
