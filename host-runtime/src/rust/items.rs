//! An `impl Iterator` that lives in the guest, and makes each item when the host asks for it.

use std::marker::PhantomData;

use super::domain::NEXT;
use super::failure::raise;
use super::{Handle, Lift, Opaque, Reader};
use crate::Result;

/// An iterator over `T`, whose items may borrow for `'a`.
pub struct Items<'a, S, T>(Handle<'a>, PhantomData<fn(S) -> T>);

impl<'a, S, T> Opaque<'a> for Items<'a, S, T> {
    fn handle(&self) -> &Handle<'a> {
        &self.0
    }

    fn handle_mut(&mut self) -> &mut Handle<'a> {
        &mut self.0
    }
}

impl<'a, S, T> Lift<'a, S> for Items<'a, S, T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        Ok(Self(Handle::lift(from)?, PhantomData))
    }
}

impl<'a, S, T: Lift<'a, S>> Iterator for Items<'a, S, T> {
    type Item = T;

    #[track_caller]
    fn next(&mut self) -> Option<T> {
        let item = self.0.call().and_then(|mut call| {
            call.inherit(self);
            call.put_mut(self)?;
            call.run(NEXT)?.get::<S, Option<T>>()
        });
        match item {
            Ok(item) => item,
            Err(error) => raise(error),
        }
    }
}
