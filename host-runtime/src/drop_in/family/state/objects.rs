//! Objects that the caller's callbacks make for the library, such as a virtual table. Each stays on
//! the host, and the guest gets a *twin*: zeroed memory of the same size, whose address names it.

use std::collections::BTreeMap;

use super::caller_object::CallerObject;
use crate::drop_in::family::table::ObjectType;
use crate::module::own_export;
use crate::{Buffer, Context, Error, Result};

/// The objects of one context, by the addresses of their twins.
#[derive(Default)]
pub struct Objects(BTreeMap<u64, Object>);

struct Object {
    host: CallerObject,
    /// The twin of the object that it was made from and points to, and how many point to it.
    parent: Option<u64>,
    children: usize,
    _twin: Buffer,
}

/// A string for the guest: where it goes, the export that allocates room for it, and its bytes.
pub type Message = (u64, u32, Vec<u8>);

impl Objects {
    /// The host's address for a twin. One that a callback `may_free` must be the last of its line.
    pub fn find(&self, twin: u64, table: &ObjectType, may_free: bool) -> Result<usize> {
        let found = self.0.get(&twin).filter(|it| it.host.table.name == table.name);
        let found = found.filter(|it| !may_free || it.children == 0).map(|it| it.host.address());
        found.ok_or_else(|| Error::invalid(format_args!("it passed a wrong {}", table.name)))
    }

    pub fn add(&mut self, twin: Buffer, host: CallerObject, parent: Option<u64>) -> Result<()> {
        let (address, parent) = (twin.ptr().bits(), parent.filter(|_| host.table.parent.is_some()));
        if self.0.contains_key(&address) {
            return Err(Error::invalid("it allocated the same memory twice"));
        }
        parent.and_then(|it| self.0.get_mut(&it)).into_iter().for_each(|it| it.children += 1);
        self.0.insert(address, Object { host, parent, children: 0, _twin: twin });
        Ok(())
    }

    pub fn remove(&mut self, twin: u64) {
        let parent = self.0.remove(&twin).and_then(|it| self.0.get_mut(&it.parent?));
        parent.into_iter().for_each(|it| it.children -= 1);
    }

    /// The message that a callback has left in an object, or in the one that it points to.
    pub fn take_message(&self, twin: u64) -> Option<Message> {
        let object = self.0.get(&twin)?;
        match object.host.table.message {
            Some((offset, allocate)) => {
                Some((twin + offset as u64, allocate, object.host.take_message()?))
            }
            None => self.take_message(object.parent?),
        }
    }
}

/// Copies a string into memory from the export `allocate`. The result is null if that has none.
pub fn give_text(cx: &mut Context, allocate: u32, text: &[u8]) -> Result<u64> {
    let at = cx.machine_mut().call(own_export(allocate), &[text.len() as u64])?;
    if at != 0 {
        cx.view_at_mut(at, text.len())?.copy_from_slice(text);
    }
    Ok(at)
}
