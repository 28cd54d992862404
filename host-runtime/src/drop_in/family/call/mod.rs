//! One call of a routine, from end to end.
//!
//! A hot routine is *unrolled*: all of these steps are inlined into the shim, with the loops over
//! its slots written out, so that the compiler reads the table and leaves only the work. The others
//! share one copy of the same code.
//!
//! - `arguments.rs` reads the caller's arguments, and `roles.rs` does what the routine is for.
//! - `placement.rs` chooses the family, and `opening.rs` does that for a path.
//! - `describe.rs` keeps the journals of described members, and `replay.rs` makes their replicas.
//! - `perform.rs` makes the call in that family, with `lower.rs` before it and `answer.rs` after.
//! - `rows.rs` and `send.rs` copy arguments that have pointers in them.
//! - `translate.rs` gives the caller its own value for each pointer in an answer.
//! - `register.rs` keeps the call's context, and `failure.rs` answers when no guest has.

#![allow(unsafe_code)]

/// Runs a statement for each slot of a routine. The compiler would not unroll such a loop.
macro_rules! each {
    ($at:ident, $pass:ident in $routine:expr, $unrolled:ident => $body:expr) => {
        each!($at, $pass in $routine, $unrolled => $body; 0 1 2 3 4 5 6 7 8)
    };
    ($at:ident, $pass:ident in $routine:expr, $unrolled:ident => $body:expr; $($index:literal)*) => {
        if const { $unrolled::UNROLLED == 0 } {
            for ($at, slot) in $routine.slots.iter().enumerate() {
                let $pass = &slot.pass;
                $body
            }
        }
        $(if const { $index < $unrolled::UNROLLED } {
            let $at: usize = std::convert::identity($index);
            let $pass = &$routine.slots[$at].pass;
            $body
        })*
    };
}

mod answer;
mod arguments;
mod describe;
mod failure;
mod lower;
mod opening;
mod perform;
mod placement;
mod register;
mod replay;
mod roles;
mod rows;
mod send;
mod translate;

use std::cell::Cell;
use std::mem::MaybeUninit;

use super::described::Described;
use super::library::Families;
use super::table::{Arg, Gives, Life, Pass, Routine, Scope};

/// How many slots [`each`] can write out.
const MAX_UNROLLED: usize = 9;

/// Gives a call its routine. Each shim has a type of its own, so the routine is a constant in each step.
pub trait Table: Copy {
    /// [`Routine::unrolled`], or 0 for the shared code.
    const UNROLLED: usize;

    /// The routine of the shim's function.
    fn routine(self) -> &'static Routine;
}

impl Table for &'static Routine {
    const UNROLLED: usize = 0;

    #[inline(always)]
    fn routine(self) -> &'static Routine {
        self
    }
}

#[derive(Clone, Copy)]
struct Call<'a, T = &'static Routine> {
    families: &'static Families,
    table: T,
    args: &'a [Cell<Arg>],
    /// The subject, if that is described and the caller has made this call.
    described: Option<&'a Described>,
    /// For a call from a journal: the token of its subject, or 0. Its members have their addresses.
    replayed: Option<usize>,
}

/// Calls a function with the arguments at these addresses, of which the last is not read.
///
/// # Safety
///
/// The routine must describe the arguments and `R`, and the arguments must be what the C function
/// requires of its callers. Every pointer that this folder follows rests on that.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn run<R, const N: usize, T: Table>(
    families: &'static Families,
    table: T,
    mut addresses: [*const u8; N],
) -> R {
    let mut result = MaybeUninit::<R>::zeroed();
    addresses[N - 1] = result.as_mut_ptr().cast();
    let args = [const { Cell::new(Arg::NONE) }; N];
    let call = Call { families, table, args: &args, described: None, replayed: None };
    // SAFETY: the caller vouches for the table and the arguments. Every way through a shim writes a
    // valid result.
    unsafe {
        if const { T::UNROLLED == 0 } {
            call.rolled().run_rolled(&addresses)
        } else {
            call.run(&addresses)
        }
        result.assume_init()
    }
}

impl Routine {
    /// The number of slots if the routine is unrolled, and else 0.
    pub const fn unrolled(&self) -> usize {
        // Without optimisation, that would only make more code.
        let mut is_simple = self.hot
            && !cfg!(debug_assertions)
            && self.slots.len() <= MAX_UNROLLED
            && self.otherwise.is_none()
            && self.registers.is_none()
            && self.opens.is_none();
        let mut at = 0;
        while at < self.slots.len() {
            is_simple &= match &self.slots[at].pass {
                Pass::Rows(_) | Pass::Peer(_) | Pass::Out { .. } => false,
                Pass::Gives(Gives::New(..)) => self.pure,
                Pass::Member(it) => it.size == 0,
                _ => true,
            };
            at += 1;
        }
        if is_simple { self.slots.len() } else { 0 }
    }
}

impl<'a, T: Table> Call<'a, T> {
    /// # Safety
    ///
    /// As for [`run`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn run(self, addresses: &[*const u8]) {
        // SAFETY: this function has the same requirements.
        let outcome = match unsafe { self.capture(addresses) } {
            Ok(call) => call.act(),
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            self.rolled().fail(&error);
        }
    }

    #[inline(always)]
    fn routine(self) -> &'static Routine {
        self.table.routine()
    }

    /// The same call, for the steps that all routines share.
    #[inline(always)]
    fn rolled(self) -> Call<'a> {
        let Self { families, args, described, replayed, .. } = self;
        Call { families, table: self.routine(), args, described, replayed }
    }

    #[inline(always)]
    fn described(self) -> Option<&'a Described> {
        match self.routine().slots[self.routine().subject?].pass {
            Pass::Member(it) if it.kind.life != Life::Fixed => self.described,
            _ => None,
        }
    }

    #[inline(always)]
    fn replayed(self) -> Option<usize> {
        if const { T::UNROLLED == 0 } { self.replayed } else { None }
    }

    #[inline(always)]
    fn arg(self, at: usize) -> Arg {
        self.args[at].get()
    }

    #[inline(always)]
    fn result(self) -> Arg {
        self.arg(self.routine().last())
    }

    #[inline(always)]
    fn set_guest(self, at: usize, guest: u64) {
        self.args[at].set(Arg { guest, ..self.arg(at) });
    }

    #[inline(always)]
    fn scope(self) -> Scope<'a> {
        Scope { facts: self.described().map(|it| &it.facts), ..Scope::new(self.args) }
    }

    /// The first parameter that is a number.
    #[inline(always)]
    fn first_number(self) -> Option<i64> {
        each!(at, pass in self.routine(), T => if matches!(pass, Pass::Number(_)) && at < self.routine().last() {
            return Some(self.arg(at).bits as i64);
        });
        None
    }
}

impl Call<'_> {
    /// # Safety
    ///
    /// As for [`run`].
    #[inline(never)]
    unsafe fn run_rolled(mut self, addresses: &[*const u8]) {
        // SAFETY: this function has the same requirements, and all cases have the same slots.
        unsafe {
            while let Some(other) = self.routine().otherwise
                && self.capture(addresses).is_ok_and(|it| !it.is_permitted())
            {
                self.table = other;
            }
            self.run(addresses);
        }
    }
}
