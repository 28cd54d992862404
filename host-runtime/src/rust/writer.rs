//! Writes the host's messages.
//!
//! A message is a run of bytes. A long sequence of numbers is not in it: it is copied straight
//! into a block that the guest takes over, and the message has the block's address.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytemuck::Pod;

use super::arena::BorrowSources;
use super::handle::Ownership;
use super::protocol::INBOX;
use super::{Domain, Lower};
use crate::{Buffer, Context, Error, Result};

/// A sequence of at most this many bytes is part of the message.
const INLINE: usize = 2048;
/// A thread keeps a buffer of up to this size for its next message.
const SPARE: usize = 1 << 20;

thread_local!(static UNUSED: Cell<Option<Box<Message>>> = const { Cell::new(None) });

/// A message that has not been sent. Until it is, the host owns all that it names.
#[derive(Default)]
pub(super) struct Message {
    pub bytes: Vec<u8>,
    blocks: Vec<Buffer>,
    moved: Vec<Arc<Ownership>>,
    /// The block that it has been sent in, if the inbox is too small for it.
    pub sent_in: Option<Buffer>,
}

/// A message that its thread uses again once this is dropped.
pub(super) struct Recycled(Option<Box<Message>>);

/// Adds values that live for `'a` to a message.
pub struct Writer<'m, 'a> {
    pub(super) cx: &'m mut Context,
    pub(super) domain: &'static Domain,
    message: &'m mut Message,
    /// This is `Some` if the result may borrow from what is written.
    sources: Option<&'m mut BorrowSources<'a>>,
    /// Whether handles go to the guest for good.
    moving: bool,
    /// Whether what is being written is owned by a value that may not live for `'a`.
    is_owned: bool,
}

impl Deref for Recycled {
    type Target = Message;

    #[inline]
    fn deref(&self) -> &Message {
        self.0.as_deref().expect("only `drop` takes it")
    }
}

impl DerefMut for Recycled {
    #[inline]
    fn deref_mut(&mut self) -> &mut Message {
        self.0.as_deref_mut().expect("only `drop` takes it")
    }
}

impl Drop for Recycled {
    #[inline]
    fn drop(&mut self) {
        let Some(mut message) = self.0.take() else { return };
        if message.names_nothing() && message.sent_in.is_none() && message.bytes.capacity() <= SPARE
        {
            message.bytes.clear();
            _ = UNUSED.try_with(|unused| unused.set(Some(message)));
        }
    }
}

impl Message {
    #[inline]
    pub fn recycled() -> Recycled {
        Recycled(Some(UNUSED.try_with(Cell::take).ok().flatten().unwrap_or_default()))
    }

    #[inline]
    fn names_nothing(&self) -> bool {
        self.blocks.is_empty() && self.moved.is_empty()
    }

    #[inline]
    pub fn writer<'m, 'a>(
        &'m mut self,
        cx: &'m mut Context,
        domain: &'static Domain,
        sources: Option<&'m mut BorrowSources<'a>>,
    ) -> Writer<'m, 'a> {
        Writer { cx, domain, message: self, sources, moving: true, is_owned: false }
    }

    /// Puts it into the guest's memory, and gives its address and its length.
    #[inline(always)]
    pub fn send(&mut self, cx: &mut Context, domain: &Domain) -> Result<(u64, u64)> {
        let len = self.bytes.len();
        let address = if len > INBOX {
            self.send_in_block(cx)?
        } else {
            // The destructors that are due may use the inbox.
            cx.release_pending()?;
            let is_outermost = cx.state().stack_base.is_none() && domain.has_own_stack();
            let half = if is_outermost { 0 } else { INBOX as u64 };
            let inbox = domain.inbox.load(Ordering::Relaxed).wrapping_add(half);
            cx.view_at_mut(inbox, len)?.copy_from_slice(&self.bytes);
            inbox
        };
        if !self.names_nothing() {
            self.hand_over();
        }
        Ok((address, len as u64))
    }

    #[inline(never)]
    fn send_in_block(&mut self, cx: &mut Context) -> Result<u64> {
        Ok(self.sent_in.insert(cx.copy_in(&self.bytes)?).ptr().bits())
    }

    #[inline(never)]
    fn hand_over(&mut self) {
        self.blocks.drain(..).for_each(|block| _ = block.into_ptr());
        self.moved.drain(..).for_each(|it| it.given_up.store(true, Ordering::Relaxed));
    }
}

impl<'a> Writer<'_, 'a> {
    /// Writes bytes as they are.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.message.bytes.extend_from_slice(bytes);
    }

    /// Writes a count, or the number of a variant.
    #[inline]
    pub fn length(&mut self, count: usize) -> Result<()> {
        let count = u32::try_from(count).map_err(|_| Error::limit("a collection is too long"))?;
        self.bytes(&count.to_le_bytes());
        Ok(())
    }

    /// Writes a value that exists only to be sent.
    pub fn temporary<S, T: Lower<S>>(&mut self, value: T) -> Result<()> {
        value.lower(&mut self.briefly())
    }

    /// A writer for values that the result does not borrow from.
    #[inline]
    pub(super) fn briefly<'b>(&mut self) -> Writer<'_, 'b> {
        let Self { domain, moving, .. } = *self;
        Writer {
            cx: self.cx,
            domain,
            message: self.message,
            sources: None,
            moving,
            is_owned: false,
        }
    }

    /// A writer for the target of a reference that is given away. On the host it is no different
    /// from `briefly`.
    #[inline]
    pub(super) fn lasting<'b>(&mut self) -> Writer<'_, 'b> {
        self.briefly()
    }

    #[inline]
    pub(super) fn plain<T: Pod>(&mut self, items: &'a [T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        // A borrowed result is matched to its argument by address, and only a block of its own has
        // one.
        if bytes.len() <= INLINE && (self.sources().is_none() || bytes.is_empty()) {
            self.length(items.len())?;
            let padding = (self.message.bytes.len() + 4).wrapping_neg() % size_of::<T>();
            self.length(padding)?;
            self.message.bytes.extend(std::iter::repeat_n(0, padding));
            self.bytes(bytes);
            return Ok(());
        }
        let address = self.block(items)?;
        self.sources().into_iter().for_each(|sources| sources.add_region(bytes, address));
        Ok(())
    }

    /// Writes numbers into a block of their own, and gives its address.
    #[inline(never)]
    pub(super) fn block<T: Pod>(&mut self, items: &[T]) -> Result<u32> {
        self.length(items.len())?;
        let block = self.cx.copy_in::<u8>(bytemuck::cast_slice(items))?;
        let address = block.ptr().address();
        self.message.blocks.push(block);
        self.bytes(&address.to_le_bytes());
        Ok(address)
    }

    pub(super) fn give_plain<T: Pod>(&mut self, items: Vec<T>) -> Result<()> {
        self.briefly().plain(&items)
    }

    /// Writes values whose handles stay the host's.
    #[inline]
    pub(super) fn borrowed(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let moving = std::mem::replace(&mut self.moving, false);
        let outcome = write(self);
        self.moving = moving;
        outcome
    }

    /// Writes a value of which only the targets of references live for `'a`.
    pub(super) fn owned(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.is_owned = true;
        self.borrowed(write)
    }

    /// Writes the target of a shared reference that is a part of a value.
    #[inline]
    pub(super) fn target(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let is_owned = std::mem::replace(&mut self.is_owned, false);
        let outcome = write(self);
        self.is_owned = is_owned;
        outcome
    }

    /// Writes what a `&T` points to.
    #[inline]
    pub(super) fn reference(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.borrowed(write)
    }

    /// If handles are being moved, gives the address of the block, which is the guest's once the
    /// message is sent. Otherwise it gives 0.
    pub(super) fn transfer(&mut self, ownership: &Arc<Ownership>) -> u32 {
        if !self.moving {
            return 0;
        }
        self.message.moved.push(ownership.clone());
        ownership.block.address()
    }

    /// Makes a call that has to come before the one that is being written.
    pub(super) fn call_first(
        &mut self,
        export: u32,
        write: impl FnOnce(&mut Writer<'_, '_>) -> Result<()>,
    ) -> Result<()> {
        let mut message = Message::recycled();
        write(&mut message.writer(self.cx, self.domain, None))?;
        let (address, len) = message.send(self.cx, self.domain)?;
        self.domain.run(self.cx, export, (address, len, 0u32)).map(drop)
    }

    pub(super) fn sources(&mut self) -> Option<&mut BorrowSources<'a>> {
        self.sources.as_deref_mut().filter(|_| !self.is_owned)
    }
}
