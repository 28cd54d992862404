//! Where one call runs.

use std::sync::atomic::Ordering;

use super::{Handle, Object};
use crate::drop_in::caller::CallerFunction;
use crate::drop_in::instances::Instance;
use crate::drop_in::marshal::{Callbacks, forward};
use crate::drop_in::table::{Given, Kept, Observed};
use crate::{Context, Result};

pub(crate) struct Target<'a> {
    pub instance: &'a Instance,
    /// The subject, and its object in that instance.
    pub subject: Option<(&'a Handle, &'a Object)>,
    /// The caller's pointer for the subject, which callbacks get in place of the guest's.
    pub pointer: usize,
    pub observed: &'a Observed,
}

impl Target<'_> {
    pub fn object(&self) -> Option<&Object> {
        self.subject.map(|(_, object)| object)
    }
}

impl Callbacks for Target<'_> {
    fn add(&self, cx: &mut Context, function: CallerFunction) -> Result<(u64, Kept)> {
        let (reentry, subject, table) =
            (self.instance.reentry.clone(), self.pointer, function.table());
        let shared = self.subject.map(|(handle, _)| handle.context.clone()).unwrap_or_default();
        let body = move |cx: &mut Context, bits: &[u64]| {
            let context = function.context.unwrap_or_else(|| shared.load(Ordering::Relaxed));
            let pointer = |_: &Context, it: &Given, _| {
                Ok(if matches!(it, Given::Context) { context } else { subject })
            };
            forward(cx, function, bits, pointer, |cx, call| reentry.call_back(cx, table.kept, call))
        };
        (table.install)(cx, Box::new(body))
    }

    fn context(&self, address: usize, kept: bool) -> u64 {
        let subject = self.subject.filter(|_| kept);
        subject.inspect(|(handle, _)| handle.context.store(address, Ordering::Relaxed));
        (address != 0).into()
    }
}
