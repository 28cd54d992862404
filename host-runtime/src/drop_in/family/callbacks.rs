//! The callbacks and the destructor that a family's guest is given.

use std::cell::RefCell;
use std::sync::Arc;

use super::invocation::Invocation;
use super::shared::Family;
use crate::drop_in::caller::CallerFunction;
use crate::drop_in::instances::ended;
use crate::drop_in::marshal::{Callbacks, install};
use crate::drop_in::table::Kept;
use crate::{Context, Result};

/// The callbacks of one call, which all have the context with this number.
pub(super) struct Registration<'a> {
    pub family: &'a Arc<Family>,
    pub number: u64,
    /// The guest's pointer for each. A library may compare two of them.
    pub installed: RefCell<Vec<(CallerFunction, u64)>>,
}

impl Callbacks for Registration<'_> {
    fn add(&self, cx: &mut Context, function: CallerFunction) -> Result<(u64, Kept)> {
        let is_same = |it: &CallerFunction| {
            it.address() == function.address() && std::ptr::eq(it.table(), function.table())
        };
        if let Some((_, index)) = self.installed.borrow().iter().find(|it| is_same(&it.0)) {
            return Ok((*index, Box::new(())));
        }
        let (family, number) = (Arc::downgrade(self.family), self.number);
        let body = move |cx: &mut Context, bits: &[u64]| {
            Invocation::run(cx, &*family.upgrade().ok_or_else(ended)?, number, function, bits)
        };
        let installed = (function.table().install)(cx, Box::new(body))?;
        self.installed.borrow_mut().push((function, installed.0));
        Ok(installed)
    }

    fn context(&self, address: usize, _: bool) -> u64 {
        if address == 0 { 0 } else { self.number }
    }
}

impl Family {
    /// The guest's pointer to a function that destroys any of its contexts.
    pub(super) fn destroyer(self: &Arc<Self>, cx: &mut Context) -> Result<u64> {
        if let Some((index, _)) = self.state().destroyer {
            return Ok(index);
        }
        let family = Arc::downgrade(self);
        let body = move |_: &mut Context, bits: &[u64]| {
            family.upgrade().inspect(|it| it.state().contexts.destroy(bits[0]));
            Ok(0)
        };
        let installed = install::<(u64,), ()>(cx, Box::new(body))?;
        Ok(self.state().destroyer.insert(installed).0)
    }
}
