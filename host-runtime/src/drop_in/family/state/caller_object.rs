//! What a callback of the caller's leaves for the library: objects of its own, and strings.

#![allow(unsafe_code)]

use crate::Result;
use crate::drop_in::caller::{Block, Region, free};
use crate::drop_in::family::table::{ObjectType, RecordText};
use crate::drop_in::table::Number;

const INT: Number = Number::new(4, true);

/// A null pointer that a callback is given the address of, and may set.
pub struct OutPointer(Block);

/// An object that a callback has made. It is valid until a callback that frees it has run.
pub struct CallerObject {
    pub table: &'static ObjectType,
    region: Region,
}

impl OutPointer {
    pub fn new() -> Result<Self> {
        Block::zeroed(size_of::<usize>()).map(Self)
    }

    pub fn address(&self) -> usize {
        self.0.address()
    }

    /// For a parameter that the table has as a string from `malloc`, which this frees.
    pub fn into_text(mut self) -> Option<Vec<u8>> {
        self.0.with_region(|at| take_text(at, true))
    }

    /// For a parameter that the table has as a new object, after a callback that has not failed.
    /// The object's fields get what the library would store there.
    pub fn into_object(
        mut self,
        table: &'static ObjectType,
        parent: usize,
    ) -> Option<CallerObject> {
        // SAFETY: the callback has stored null, or a pointer to an object of this type.
        let region = self.0.with_region(|at| unsafe { at.follow(table.size) });
        if region.is_null() {
            return None;
        }
        table.message.inspect(|(offset, _)| region.after(*offset).set_pointer(0));
        table.parent.inspect(|offset| region.after(*offset).set_pointer(parent));
        Some(CallerObject { table, region })
    }
}

impl CallerObject {
    pub fn address(&self) -> usize {
        self.region.address()
    }

    /// Takes and frees the message that a callback has left in it.
    pub fn take_message(&self) -> Option<Vec<u8>> {
        take_text(self.region.after(self.table.message?.0), true)
    }
}

impl Block {
    /// For a record: takes the string that a callback has stored, and frees it if its flag says so.
    pub fn take_text(&mut self, text: &RecordText) -> Option<Vec<u8>> {
        self.with_region(|at| {
            let at = at.after(super::HEADER);
            take_text(at.after(text.at), at.after(text.flag).number(&INT) != 0)
        })
    }
}

/// The string behind the pointer at `at`, with its terminator. The pointer becomes null.
fn take_text(at: Region, is_allocated: bool) -> Option<Vec<u8>> {
    // SAFETY: the table has a string here. The pointer was null before the caller's code ran.
    let text = Some(unsafe { at.follow_string() }).filter(|it| !it.is_null())?;
    let bytes = text.bytes(text.len()).to_vec();
    if is_allocated {
        // SAFETY: the caller has it from a shim, and so from `malloc`, and has given it away.
        unsafe { free(at.pointer().cast()) };
    }
    at.set_pointer(0);
    Some(bytes)
}
