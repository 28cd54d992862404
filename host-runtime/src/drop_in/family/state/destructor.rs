//! A function that the caller has passed to be called at most once.

#![allow(unsafe_code)]

use crate::drop_in::caller::invoke;

/// The function with its argument. It cannot be copied.
pub struct Destructor {
    function: usize,
    argument: usize,
    /// It takes an array of arguments and its length, and any root's call may run it.
    pub is_notification: bool,
}

impl Destructor {
    /// # Safety
    ///
    /// The caller must have passed the function for that, with this argument.
    pub unsafe fn new(function: usize, argument: usize, is_notification: bool) -> Self {
        Self { function, argument, is_notification }
    }

    pub fn run(self) {
        let mut all = [self.argument];
        // SAFETY: the maker vouches for the function and its argument.
        unsafe {
            match self.is_notification {
                false => invoke::<(*mut u8,), ()>(self.function, &[self.argument as u64]),
                true => {
                    let all = all.as_mut_ptr().expose_provenance() as u64;
                    invoke::<(*mut u8, i32), ()>(self.function, &[all, 1])
                }
            }
        };
    }
}
