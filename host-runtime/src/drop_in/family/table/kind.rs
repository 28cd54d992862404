//! The types of member, and what a function does with one.

use super::{Formula, Layout, Routine};
use crate::drop_in::table::Number;

pub struct Kind {
    pub name: &'static str,
    pub life: Life,
    pub token: Token,
    /// The export that frees a replica or a copy.
    pub free: Option<u32>,
    /// The exports that turn one into bytes, and those into a copy in another family.
    pub image: Option<(u32, u32)>,
    /// If the caller reads it as a struct: the first of these whose condition holds.
    pub variants: &'static [(Option<Formula>, &'static Layout)],
    /// Some function interrupts it.
    pub is_interrupted: bool,
    /// Freeing it frees all that have been made from it.
    pub frees_all: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    /// It stays in its family.
    Fixed,
    /// It is described, and has a replica in each family that needs it.
    Shared,
    /// It is described, and is in the family that has needed it last.
    Moving,
}

/// Where the caller's pointer has the token.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Itself,
    /// In the header of the host's copy that it points to.
    Header,
    /// At this offset in a struct of the caller's.
    Field(usize),
}

/// A member as a parameter.
pub struct Use {
    pub kind: &'static Kind,
    /// The size of what the caller's pointer points to, if that is a struct.
    pub size: usize,
    /// What the caller gets new copies of after the call.
    pub refreshes: &'static [Refresh],
    /// For a struct of the caller's: the offsets of the arrays that the guest is given back.
    pub sends: &'static [usize],
    /// The offsets and sizes of the fields that the call must leave as they are.
    pub fixed: &'static [(usize, usize)],
    /// The call makes it a member. The struct has this layout, and only the pointers at these
    /// offsets are set.
    pub init: Option<(&'static Layout, &'static [usize])>,
}

pub enum Refresh {
    /// Its mirror.
    Itself,
    /// The member that it points to at this offset.
    Member(usize),
    /// The array that a struct of the caller's points to at this offset.
    Array(usize),
    /// What this routine has lent, with a condition for each element.
    Loan(&'static Routine, Option<(Number, Formula)>),
}
