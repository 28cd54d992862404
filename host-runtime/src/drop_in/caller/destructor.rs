//! A function that the caller has passed to free something of its own.

#![allow(unsafe_code)]

use super::{Frame, invoke};
use crate::drop_in::table::{Shape, Translated};

/// The function with its argument. It cannot be copied, and so runs at most once.
pub struct Destructor {
    function: usize,
    argument: usize,
}

impl Frame<'_> {
    /// The value of a parameter that is a pointer.
    pub fn address(&self, slot: usize) -> usize {
        self.args[slot].pointer().expose_provenance()
    }

    /// The destructor for the parameter in `slot`, if the caller has passed one. Only one may be
    /// made for a call.
    pub fn destructor_of(&self, slot: usize) -> Option<Destructor> {
        let mut params = self.function.params().iter().enumerate();
        let (function, instead) = params.find_map(|(at, it)| match it.shape {
            Shape::Translated(&Translated::Destructor { of, instead }) if of == slot => {
                Some((self.address(at), instead))
            }
            _ => None,
        })?;
        let is_function = function != 0 && instead != Some(function as i64);
        let argument = self.address(slot);
        (is_function && (argument != 0 || instead.is_none()))
            .then_some(Destructor { function, argument })
    }
}

impl Destructor {
    pub fn run(self) {
        // SAFETY: the table has a function of this type there, which the caller has passed so that
        // it is called once with this argument.
        unsafe { invoke::<(*mut u8,), ()>(self.function, &[self.argument as u64]) };
    }
}
