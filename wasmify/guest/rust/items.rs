//! An `impl Iterator` that the host pulls its items from.

use super::exchange::serve_here;
use super::{Lower, Writer};
use crate::Result;

type Next<'i> = Box<dyn FnMut() -> Box<Give<'i>> + 'i>;
type Give<'i> = dyn FnOnce(&mut Writer<'_, '_>) -> Result<()> + 'i;

/// It makes the next item, and gives the function that writes that.
pub struct Items<'i>(Next<'i>);

impl<'i> Items<'i> {
    pub fn new<S, T: Lower<S> + 'i>(mut items: impl Iterator<Item = T> + 'i) -> Self {
        Self(Box::new(move || {
            let item = items.next();
            Box::new(move |to| item.give(to))
        }))
    }
}

impl<S> Lower<S> for Items<'_> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        to.lend_object(self)
    }

    fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
        to.give_object(self, true)
    }
}

#[unsafe(export_name = "wasmify:rust#next")]
extern "C" fn next(address: usize, len: usize, relayed: u32) -> u64 {
    serve_here((address, len, relayed), |from| {
        let give = from.object_mut::<Items<'_>>()?.0();
        let mut to = from.reply();
        give(&mut to).map(|()| to)
    })
}
