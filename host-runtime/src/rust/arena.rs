//! What a borrowed result points into.
//!
//! The host never keeps a reference into the guest. A borrowed result is either a part of one of
//! the call's own arguments, or a copy in the [`BorrowArena`] of the handle that it borrows from. A
//! [`BorrowSources<'a>`] lists the arguments and the arena that are known to live for `'a`.

#![allow(unsafe_code)]

use std::any::TypeId;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{Lower, Writer};
use crate::memory::Owner;
use crate::poison::lock;
use crate::{Error, Result};

/// If the guest returns a borrow from its own copy of an argument, arguments of at most this many
/// bytes are searched for the same bytes.
const SEARCHED: usize = 256;
/// What a copy costs beside its bytes.
const OVERHEAD: usize = 128;

/// A type whose copies a handle can keep, on whatever thread it is.
pub trait Keepable: Send + Sync {}

impl<T: Send + Sync> Keepable for T {}

/// A [`BorrowSources`] without its lifetime. Whatever holds this must not outlive the sources.
#[derive(Clone, Default)]
pub(super) struct RawSources {
    /// Bytes of the host's, and the address of the guest's copy.
    regions: Vec<(NonNull<[u8]>, u32)>,
    arena: Option<NonNull<BorrowArena>>,
    /// Whether the arena's handle is borrowed mutably.
    exclusive: bool,
}

// SAFETY: the pointers stand for shared references to bytes and to an arena, which is `Sync`.
unsafe impl Send for RawSources {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawSources {}

/// What a result may borrow from, all of which lives for `'a`.
#[derive(Clone, Default)]
pub struct BorrowSources<'a>(RawSources, PhantomData<fn(&'a ()) -> &'a ()>);

/// Owns copies of borrowed results.
#[derive(Default)]
pub struct BorrowArena {
    /// What the arena's handle borrows from. That lives for as long as the arena can be reached.
    sources: RawSources,
    contents: Mutex<Contents>,
    /// Lets a call see that there is nothing to write back or to drop, without the lock.
    is_used: AtomicBool,
}

#[derive(Default)]
struct Contents {
    copies: HashMap<(TypeId, Owner), Copies>,
    write_backs: Vec<WriteBack>,
}

/// The copies of one type, keyed by their message, so that the same result takes no more memory the
/// second time.
type Copies = HashMap<Box<[u8]>, ErasedBox>;

/// A box whose type and lifetimes are forgotten. Its drop reads nothing that the value borrows,
/// since no type that crosses by value has a `Drop` of its own that could.
struct ErasedBox(NonNull<dyn Send + Sync>, #[expect(dead_code, reason = "it refunds")] Charge);

/// Bytes that count against the limit for all arenas of a sandbox, until this is dropped.
pub(super) struct Charge(&'static AtomicUsize, usize);

/// The copy behind a `&mut` result, which has yet to be written back to the guest.
pub(super) struct WriteBack {
    /// The value's address in the guest, and the guest's function that overwrites it.
    pub place: [u8; 8],
    value: ErasedBox,
    lower: unsafe fn(NonNull<()>, &mut Writer<'_, '_>) -> Result<()>,
}

// SAFETY: it owns a value that is `Send`.
unsafe impl Send for ErasedBox {}

impl ErasedBox {
    fn new<'a, T: Send + Sync + 'a>(value: T, charge: Charge) -> Self {
        let value: NonNull<dyn Send + Sync + 'a> = NonNull::from(Box::leak(Box::new(value)));
        // SAFETY: only the lifetime changes, and the value is used as a `T` only within that.
        Self(
            unsafe { std::mem::transmute::<NonNull<dyn Send + Sync + 'a>, NonNull<_>>(value) },
            charge,
        )
    }
}

impl Drop for ErasedBox {
    fn drop(&mut self) {
        // SAFETY: `new` has leaked the box.
        let value = unsafe { Box::from_raw(self.0.as_ptr()) };
        // The value may be a handle whose arena holds another, to a depth that the guest chooses.
        super::reader::with_stack(|| drop(value));
    }
}

impl Charge {
    pub fn new(total: &'static AtomicUsize, bytes: usize, limit: usize) -> Result<Self> {
        let charge = Self(total, bytes + OVERHEAD);
        match total.fetch_add(charge.1, Ordering::Relaxed) + charge.1 <= limit {
            true => Ok(charge),
            false => Err(Error::limit(format_args!(
                "the copies of borrowed results exceed {limit} bytes; drop the handles that keep them"
            ))),
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl WriteBack {
    pub fn lower(&self, to: &mut Writer<'_, '_>) -> Result<()> {
        // SAFETY: the function is for the value's type, and `take_write_backs` has ended the borrow.
        unsafe { (self.lower)(self.value.0.cast(), to) }
    }
}

impl<'a> BorrowSources<'a> {
    pub(super) fn add_region(&mut self, bytes: &'a [u8], address: u32) {
        self.0.regions.push((NonNull::from(bytes), address));
    }

    pub(super) fn add_arena(&mut self, arena: &'a BorrowArena) {
        self.0.regions.extend(&arena.sources.regions);
        self.0.arena.get_or_insert(NonNull::from(arena));
    }

    /// # Safety
    ///
    /// The arena's handle must be borrowed mutably for `'a`.
    pub(super) unsafe fn add_exclusive(&mut self, arena: &'a BorrowArena) {
        self.0.exclusive |= self.0.arena.is_none();
        self.add_arena(arena);
    }

    /// Adds what the arena's handle borrows from.
    ///
    /// # Safety
    ///
    /// That must live for `'a`.
    pub(super) unsafe fn add_sources_of(&mut self, arena: &BorrowArena) {
        self.0.regions.extend(&arena.sources.regions);
        if self.0.arena.is_none() {
            (self.0.arena, self.0.exclusive) = (arena.sources.arena, arena.sources.exclusive);
        }
    }

    /// The arena for a new handle that borrows for `'a`.
    pub(super) fn new_arena(&self) -> BorrowArena {
        BorrowArena { sources: self.0.clone(), ..BorrowArena::default() }
    }

    pub(super) fn arena(&self) -> Option<&'a BorrowArena> {
        // SAFETY: it was added as a reference that lives for `'a`.
        self.0.arena.map(|arena| unsafe { arena.as_ref() })
    }

    /// Finds the part of an argument that equals `bytes`, which the guest has at `address`. Results
    /// tend to come in order, so the search starts at the region `last`, and sets that to the
    /// region of the match. It adds the steps that it has taken to `work`.
    pub(super) fn find(
        &self,
        bytes: &[u8],
        address: u32,
        last: &mut usize,
        work: &mut usize,
    ) -> Option<&'a [u8]> {
        let (earlier, later) =
            self.0.regions.split_at_checked(*last).unwrap_or((&[], &self.0.regions));
        let regions = later.iter().zip(earlier.len()..).chain(earlier.iter().zip(0..));
        // SAFETY: each was added as a reference that lives for `'a`.
        let mut regions =
            regions.map(|((at, start), index)| (unsafe { at.as_ref() }, *start, index));
        let in_place = regions.clone().find_map(|(region, start, index)| {
            *work += 1;
            let part = region.get(address.checked_sub(start)? as usize..)?.get(..bytes.len())?;
            (part == bytes).then_some((part, index))
        });
        let (part, index) = in_place.or_else(|| {
            regions.find_map(|(region, _, index)| match bytes.len() {
                0 => Some((&region[..0], index)),
                len if region.len() <= SEARCHED => {
                    *work += region.len() / 8;
                    Some((region.windows(len).find(|part| *part == bytes)?, index))
                }
                _ => None,
            })
        })?;
        *last = index;
        Some(part)
    }

    /// Keeps the copy behind a `&mut` result until its handle is used again. That is after `'a`, so
    /// the copy must not be able to hold a borrow.
    pub(super) fn keep_mutable<S, T>(
        &self,
        place: [u8; 8],
        value: T,
        charge: Charge,
    ) -> Result<&'a mut T>
    where
        T: Lower<S> + Send + Sync + 'static,
    {
        let arena = self.arena().filter(|_| self.0.exclusive).ok_or_else(|| {
            Error::invalid("a `&mut` result must borrow from a handle that is passed as `&mut`")
        })?;
        let lower = |value: NonNull<()>, to: &mut Writer<'_, '_>| {
            // SAFETY: `WriteBack::lower` passes this value, which nothing else uses any more.
            unsafe { value.cast::<T>().as_ref() }.lower(&mut to.briefly())
        };
        let value = ErasedBox::new(value, charge);
        let mut copy = value.0.cast::<T>();
        arena.is_used.store(true, Ordering::Relaxed);
        lock(&arena.contents).write_backs.push(WriteBack { place, value, lower });
        // SAFETY: `exclusive` says that the handle is borrowed mutably for `'a`, and only through
        // the handle is the copy taken out again.
        Ok(unsafe { copy.as_mut() })
    }
}

impl BorrowArena {
    pub(super) fn size_of_sources(&self) -> usize {
        size_of_val(&*self.sources.regions)
    }

    /// The copy of the value that `message` encodes, which `make` reads if the arena has none yet.
    /// `make` gets only sources that last as long as this arena, since a later call may be given
    /// the same copy.
    pub(super) fn keep<'a, T: Send + Sync + 'a>(
        &'a self,
        (owner, message): (Owner, &[u8]),
        make: impl FnOnce(BorrowSources<'a>) -> Result<(T, Charge)>,
    ) -> Result<&'a T> {
        let kind = (typeid::of::<T>(), owner);
        let known = lock(&self.contents).copies.get(&kind).and_then(|it| Some(it.get(message)?.0));
        let copy = match known {
            Some(copy) => copy,
            None => {
                let mut sources = BorrowSources::default();
                sources.add_arena(self);
                let (value, charge) = make(sources)?;
                self.is_used.store(true, Ordering::Relaxed);
                let (value, mut contents) = (ErasedBox::new(value, charge), lock(&self.contents));
                contents.copies.entry(kind).or_default().entry(message.into()).or_insert(value).0
            }
        };
        // SAFETY: the key has the type, and only `clear`, which ends `'a`, takes a copy out.
        Ok(unsafe { copy.cast::<T>().as_ref() })
    }

    /// # Safety
    ///
    /// The caller must have the handle, and not a result that borrows from it.
    #[inline]
    pub(super) unsafe fn take_write_backs(&self) -> Vec<WriteBack> {
        if !self.is_used.load(Ordering::Relaxed) {
            return Vec::new();
        }
        std::mem::take(&mut lock(&self.contents).write_backs)
    }

    /// Drops the copies.
    ///
    /// # Safety
    ///
    /// The caller must have the handle mutably.
    pub(super) unsafe fn clear(&self) {
        if self.is_used.load(Ordering::Relaxed) {
            self.is_used.store(false, Ordering::Relaxed);
            drop(std::mem::take(&mut *lock(&self.contents)));
        }
    }
}
