//! The buffer that a linked struct offers through its cursor. The guest gets a *window* on it, says
//! only how much of that it has used, and the host moves the caller's cursor.
//!
//! A window on input is at most a few times what the guest has read so far, so that reading a header
//! does not copy a whole file. The host itself answers the guest's calls for the rest of it.

#![allow(unsafe_code)]

use crate::drop_in::caller::Region;
use crate::drop_in::family::state::{Linked, Window};
use crate::drop_in::family::table::{Cursor, Link};
use crate::drop_in::marshal::allocate;
use crate::{Context, Error, Ptr, Result};

/// A library that runs out of input goes back to the start of its unit, and must find that in the
/// last window. So none is smaller than this unless the buffer is, and no unit may be larger.
const SMALLEST: usize = 8 << 10;
const LARGEST: usize = 128 << 10;

pub(super) struct Buffers<'a> {
    cursor: &'a Cursor,
    window: &'a mut Window,
    /// The caller's struct, and the guest's.
    own: Region,
    twin: u64,
}

impl<'a> Buffers<'a> {
    /// `None` if the struct has no cursor.
    pub fn of(link: &'a Link, linked: &'a mut Linked, own: Region) -> Option<Self> {
        Some(Self {
            cursor: link.cursor.as_ref()?,
            twin: linked.twin.ptr().bits(),
            window: &mut linked.window,
            own,
        })
    }

    /// Gives the guest a new window if the caller has changed its cursor. It also does after one of
    /// the struct's callbacks, for which `renewed` says whether it has asked for more.
    pub fn offer(&mut self, cx: &mut Context, renewed: Option<bool>) -> Result<()> {
        let (buffer, window) = (self.buffer(), &mut *self.window);
        let now = Some((buffer.address(), buffer.len()));
        if window.has_ended || window.left == now && renewed.is_none() {
            return Ok(());
        }
        let size = if renewed == Some(true) {
            (2 * window.len).clamp(SMALLEST, LARGEST)
        } else {
            SMALLEST
        };
        let len =
            if self.cursor.is_output || buffer.len() <= 2 * size { buffer.len() } else { size };
        window.left = None;
        let room = window
            .room
            .take()
            .filter(|it| it.len() >= len)
            .map_or_else(|| allocate(cx, len), Ok)?;
        let room = window.room.insert(room).ptr().bits();
        if !self.cursor.is_output {
            cx.view_at_mut(room, len)?.copy_from_slice(buffer.bytes(len));
        }
        (window.left, window.len, window.done) = (now, len, 0);
        cx.set(Ptr::<u64>::from_bits(self.twin + self.cursor.ptr as u64), room)?;
        cx.set(Ptr::<u64>::from_bits(self.twin + self.cursor.len as u64), len as u64)
    }

    /// Moves the caller's cursor as far as the guest has moved its own.
    pub fn account(&mut self, cx: &Context) -> Result<()> {
        if self.window.left.is_none() {
            return Ok(());
        }
        let unused = cx.get(Ptr::<u64>::from_bits(self.twin + self.cursor.len as u64))?;
        let used = (self.window.len - self.window.done).checked_sub(unused as usize);
        self.advance(cx, used.ok_or_else(|| Error::invalid("it moved a cursor out of its buffer"))?)
    }

    /// Readies the buffer for the callback at this offset, and says whether that is still needed.
    pub fn prepare(&mut self, cx: &mut Context, callback: usize) -> Result<bool> {
        let (cursor, buffer, rest) =
            (self.cursor, self.buffer(), self.window.len - self.window.done);
        // A caller takes all of its buffer for output in these two, so it must have offered that.
        let takes_output = cursor.is_output && [cursor.refill, cursor.end].contains(&callback);
        if self.window.has_ended || self.window.left.is_none() || takes_output && buffer.is_null() {
            return Err(Error::invalid("a callback was called without its buffer"));
        }
        match (callback == cursor.refill, cursor.is_output) {
            (true, true) => self.copy_output(cx, rest)?,
            (true, false) if buffer.len() > rest => {
                self.advance(cx, rest)?;
                return self.offer(cx, Some(true)).map(|()| false);
            }
            _ if callback == cursor.end => (self.window.has_ended, self.window.left) = (true, None),
            _ => {}
        }
        Ok(true)
    }

    fn advance(&mut self, cx: &Context, len: usize) -> Result<()> {
        if self.cursor.is_output {
            self.copy_output(cx, len)?;
        }
        let rest = self.buffer().after(len);
        self.own.after(self.cursor.ptr).set_pointer(rest.address());
        self.own.after(self.cursor.len).write(&rest.len().to_le_bytes());
        (self.window.left, self.window.done) =
            (Some((rest.address(), rest.len())), self.window.done + len);
        Ok(())
    }

    fn copy_output(&self, cx: &Context, len: usize) -> Result<()> {
        let start =
            self.window.room.as_ref().map_or(0, |it| it.ptr().bits() + self.window.done as u64);
        cx.view_at(start, len).map(|bytes| self.buffer().write(bytes))
    }

    /// What is left of the caller's buffer.
    fn buffer(&self) -> Region {
        let len = self.own.after(self.cursor.len).pointer().addr();
        // SAFETY: C requires that many bytes at the cursor, until the last callback has been called.
        unsafe { self.own.after(self.cursor.ptr).follow(len) }
    }
}
