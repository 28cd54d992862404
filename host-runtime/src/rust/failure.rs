//! How a failed call reaches its caller. The guest is built from this file too.
//!
//! A stub writes `(&&&&Failed::of(&outcome)).deliver(error)`. Method lookup then takes the first
//! of these traits whose bounds the return type meets.

use std::marker::PhantomData;

use crate::{Error, ErrorKind, Fault, FaultKind, Result};

/// An export returns this word once a panic has unwound to it, and so does the host for a closure
/// that has panicked. No message has it. A function's own result may, so the host then looks for the
/// guest's report of the panic.
pub(super) const UNWOUND: u64 = 0xfff7_5a3c_96e1_d20b;

/// Runs the steps of a stub. It makes their closure `FnOnce`, so that its result may borrow.
#[inline(always)]
pub fn attempt<R>(steps: impl FnOnce() -> Result<R>) -> Result<R> {
    steps()
}

/// Makes another crate's type from the guest's data, which its conversion may refuse with a panic.
#[cfg(not(target_os = "wasi"))]
pub fn converted<T>(name: &str, convert: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(convert));
    outcome.unwrap_or_else(|_| Err(super::malformed(name)))
}

/// Stands for a stub's return type.
pub struct Failed<R>(PhantomData<R>);

impl<R> Failed<R> {
    /// Names the type.
    #[inline(always)]
    pub fn of(_: &Result<R>) -> Self {
        Self(PhantomData)
    }
}

/// Any error as a fault, so that callers meet one type also where the call and not the guest has
/// failed.
#[cold]
pub(crate) fn fault_of(error: &Error) -> Fault {
    match (error.fault(), error.kind()) {
        (Some(fault), _) => fault.clone(),
        (None, ErrorKind::Limit) => Fault::new(FaultKind::MemoryLimit, error),
        (None, _) => Fault::new(FaultKind::BadCall, error),
    }
}

#[cold]
#[track_caller]
pub(super) fn raise(error: Error) -> ! {
    let fault = fault_of(&error);
    #[cfg(target_os = "wasi")]
    panic!("{}", fault.message());
    #[cfg(not(target_os = "wasi"))]
    {
        // The panic hook cannot print a payload that is not text.
        eprintln!("{fault:#}");
        std::panic::panic_any(fault)
    }
}

macro_rules! deliveries {
    ($($name:ident [$($generics:tt)*] for $ty:ty, $output:ty: |$error:ident| $body:expr;)*) => {$(
        /// One way to deliver a fault.
        pub trait $name<R> {
            /// What the stub returns.
            fn deliver(&self, error: Error) -> R;
        }

        impl<$($generics)*> $name<$output> for $ty {
            #[cold]
            #[track_caller]
            fn deliver(&self, $error: Error) -> $output {
                $body
            }
        }
    )*};
}

/// The traits that a stub imports.
pub mod deliveries {
    use super::{Error, Failed, Fault, fault_of, raise};

    deliveries! {
        AsFault [T, E: From<Fault>] for &&&Failed<Result<T, E>>, Result<T, E>:
            |error| Err(fault_of(&error).into());
        AsError [T, E: From<Error>] for &&Failed<Result<T, E>>, Result<T, E>:
            |error| Err(Error::from(fault_of(&error)).into());
        AsText [T] for &Failed<Result<T, String>>, Result<T, String>:
            |error| Err(fault_of(&error).to_string());
        AsPanic [R] for Failed<R>, R: |error| raise(error);
    }
}
