//! The host's side of a value that lives in the guest.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::arena::{BorrowArena, BorrowSources};
use super::callback::{Serve, without_scope};
use super::domain::{DROP, FINISH, RESTORE};
use super::protocol::KEPT;
use super::{Bits, Call, Domain, Reader, Writer};
use crate::instance::{Release, Releases};
use crate::{Context, Error, Ptr, Result, Void, call};

/// What a type that lives in the guest holds on the host. What it borrows from lives for `'a`.
///
/// It has no `Drop` that names `'a`, so a borrow ends as early as the original type's does.
pub struct Handle<'a>(Arc<HandleInner>, PhantomData<&'a ()>);

impl UnwindSafe for Handle<'_> {}
impl RefUnwindSafe for Handle<'_> {}

/// A type that is a [`Handle`] on the host.
pub trait Opaque<'a> {
    /// Its handle.
    fn handle(&self) -> &Handle<'a>;
    /// Its handle.
    fn handle_mut(&mut self) -> &mut Handle<'a>;
}

struct HandleInner {
    value: Ptr<Void>,
    ownership: Arc<Ownership>,
    arena: BorrowArena,
    /// The results of accessors since it was last passed as `&mut`, each with its export.
    answers: [OnceLock<(u32, u64)>; 3],
    /// The domain or the replica that the value lives in.
    home: &'static Domain,
}

impl Drop for HandleInner {
    /// A value that may hold objects of the host's is dropped at once. Their destructors must not wait
    /// for another call, which may be another thread's.
    fn drop(&mut self) {
        let (home, Ownership { block, given_up, .. }) = (self.home, &*self.ownership);
        if home.has_stored.load(Ordering::Relaxed)
            && !block.is_null()
            && !given_up.load(Ordering::Relaxed)
            && let Ok(mut guard) = home.lock_instance()
            && self.ownership.check(guard.cx()).is_ok()
        {
            given_up.store(true, Ordering::Relaxed);
            _ = drop_object(guard.cx(), *block);
        }
    }
}

fn drop_object(cx: &mut Context, object: Ptr<Void>) -> Result<()> {
    without_scope(|| call::call(cx, DROP, (object,)))
}

/// The right to free something in the guest.
pub(super) struct Ownership {
    /// The block to free. It is null for a value that is only borrowed.
    pub block: Ptr<Void>,
    is_object: bool,
    pub given_up: AtomicBool,
    releases: Arc<Releases>,
}

impl Ownership {
    pub fn new(cx: &Context, block: u32, is_object: bool) -> Arc<Self> {
        let (block, releases) =
            (Ptr::new(block.into(), cx.state().owner), cx.state().releases.clone());
        Arc::new(Self { block, is_object, given_up: AtomicBool::new(false), releases })
    }

    /// Checks that the host has not given the value to the guest, and that it lives in this
    /// instance.
    pub fn check(&self, cx: &Context) -> Result<()> {
        if self.given_up.load(Ordering::Relaxed)
            || !Arc::ptr_eq(&self.releases, &cx.state().releases)
        {
            return Err(Error::invalid(
                "the value lives in another sandbox, or in an instance that a fault has ended",
            ));
        }
        Ok(())
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        if !self.block.is_null() && !*self.given_up.get_mut() {
            self.releases.push(match self.is_object {
                true => Release::With(drop_object, self.block),
                false => Release::Block(self.block.bits()),
            });
        }
    }
}

impl<'h> Handle<'h> {
    /// Reads a handle that may borrow from the call's arguments.
    pub fn lift<'a: 'h>(from: &mut Reader<'_, 'a>) -> Result<Self> {
        let arena = from.sources().new_arena();
        Self::read(from, arena)
    }

    /// Reads a handle whose results cannot borrow from the call's arguments.
    pub fn lift_detached(from: &mut Reader<'_, '_>) -> Result<Self> {
        Self::read(from, BorrowArena::default())
    }

    fn read(from: &mut Reader<'_, '_>, arena: BorrowArena) -> Result<Self> {
        from.charge(size_of::<HandleInner>() + size_of::<Ownership>() + arena.size_of_sources())?;
        let (value, block, cx) = (from.number()?, from.number()?, from.cx);
        let (value, ownership) =
            (Ptr::new(value.into(), cx.state().owner), Ownership::new(cx, block, true));
        let home = from.domain;
        Ok(Self(
            Arc::new(HandleInner { value, ownership, arena, answers: Default::default(), home }),
            PhantomData,
        ))
    }

    /// Starts a call in the instance that the value lives in.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn call<'a>(&self) -> Result<Call<'a>> {
        Ok(Call::new(self.0.home.enter()?))
    }

    /// Calls an accessor, unless its result is known.
    #[inline]
    pub fn remembered<R: Bits + Copy>(
        &self,
        export: u32,
        call: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let answers = &self.0.answers;
        if let Some((_, bits)) = answers.iter().map_while(OnceLock::get).find(|it| it.0 == export) {
            return R::from_bits(*bits);
        }
        let result = call()?;
        let answer = (export, result.into_bits()?);
        _ = answers.iter().any(|it| it.set(answer).is_ok());
        Ok(result)
    }

    /// Drops the value now, since its destructor may call the object that its handle keeps.
    pub fn finish(&mut self, object: &dyn Serve) {
        let Ownership { block, given_up, .. } = &*self.0.ownership;
        if block.is_null() || given_up.load(Ordering::Relaxed) {
            return;
        }
        let Ok(mut call) = self.call() else { return };
        // A value that a fault has ended needs no destructor.
        if self.lower(&mut call.writer()).is_ok()
            && let Err(error) = call.run_with(FINISH, &[(KEPT, object)])
        {
            eprintln!("a destructor in a sandbox failed: {error:#}");
        }
    }

    /// Writes the handle, as a borrow or as a move.
    pub fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        self.restore(to)?;
        if let Some(sources) = to.sources() {
            sources.add_arena(&self.0.arena);
        }
        self.write(to);
        Ok(())
    }

    /// Writes it for a `&mut` parameter.
    pub(super) fn lower_mut<'a>(&'a mut self, to: &mut Writer<'_, 'a>) -> Result<()> {
        self.restore(to)?;
        Arc::get_mut(&mut self.0).into_iter().for_each(|it| it.answers = Default::default());
        // SAFETY: `self` is borrowed mutably for `'a`, so no result borrows from the arena.
        unsafe {
            self.0.arena.clear();
            to.sources().into_iter().for_each(|sources| sources.add_exclusive(&self.0.arena));
        }
        self.write(to);
        Ok(())
    }

    /// Lets a result borrow from whatever this borrows from.
    pub(super) fn add_sources_to(&self, sources: &mut BorrowSources<'h>) {
        // SAFETY: `lift` has taken the arena's sources from ones that outlive `'h`.
        unsafe { sources.add_sources_of(&self.0.arena) }
    }

    pub(super) fn address(&self) -> u32 {
        self.0.value.address()
    }

    fn write(&self, to: &mut Writer<'_, '_>) {
        let block = to.transfer(&self.0.ownership);
        to.bytes(&self.address().to_le_bytes());
        to.bytes(&block.to_le_bytes());
    }

    /// Sends back what was changed through `&mut` results.
    fn restore(&self, to: &mut Writer<'_, '_>) -> Result<()> {
        self.0.ownership.check(to.cx)?;
        // SAFETY: a `&mut` result borrows the handle mutably, so `&self` proves that none is alive.
        for write_back in unsafe { self.0.arena.take_write_backs() } {
            to.call_first(RESTORE, |to| {
                to.bytes(&write_back.place);
                write_back.lower(to)
            })?;
        }
        Ok(())
    }
}
