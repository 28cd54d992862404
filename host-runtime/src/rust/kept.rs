//! The host's object that a handle's type has as a parameter, such as the `R` of a `Decoder<R>`.
//!
//! The handle owns it, so the compiler checks its borrows and its threads as for the original type.

use std::sync::{Arc, Mutex};

use super::Callback;
use crate::{Error, Result};

/// An object, which the handles that come from one another share.
pub struct Kept<T: ?Sized>(Option<Arc<Mutex<Option<Box<T>>>>>);

/// A handle that keeps an object.
pub trait Keeps<T: ?Sized>: Sized {
    /// Its object.
    fn kept(&self) -> &Kept<T>;
    /// The same handle, with this object.
    fn keeping(self, object: &Kept<T>) -> Self;
}

impl<T: ?Sized> Kept<T> {
    /// No object, as a handle has when it has just been read.
    pub const NONE: Self = Self(None);

    /// Answers a call of the object.
    pub fn serve(
        &self,
        back: &mut Callback<'_>,
        methods: impl FnOnce(&mut T, &mut Callback<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut object = self.0.as_deref().map(|it| back.lock(it)).transpose()?;
        let object = object.as_mut().and_then(|it| it.as_mut());
        back.is_absent = object.is_none();
        object.map_or(Ok(()), |object| methods(object, back))
    }
}

impl<T> Kept<T> {
    /// Keeps an argument.
    pub fn new(object: T) -> Self {
        Self(Some(Arc::new(Mutex::new(Some(Box::new(object))))))
    }

    /// Gives the object back, as the result of a function such as `into_inner`.
    pub fn take(&self) -> Result<T> {
        let object = self.0.as_deref().and_then(|it| match it.try_lock() {
            Err(std::sync::TryLockError::Poisoned(object)) => object.into_inner().take(),
            object => object.ok()?.take(),
        });
        object
            .map(|object| *object)
            .ok_or_else(|| Error::invalid("the guest has given the same object back twice"))
    }
}

impl<T: ?Sized> Clone for Kept<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
