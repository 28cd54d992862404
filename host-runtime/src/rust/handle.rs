//! The host's side of a value that lives in the guest.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::domain::{DROP, RESTORE};
use super::keeper::{Keeper, Lender};
use super::{Reader, Writer};
use crate::instance::{Release, Releases};
use crate::{Context, Error, Ptr, Result, Void, call};

/// What a type that lives in the guest holds on the host. What it borrows from lives for `'a`.
///
/// It has no `Drop` that names `'a`, so a borrow ends as early as the original type's does.
pub struct Handle<'a>(Arc<Object>, PhantomData<&'a ()>);

impl UnwindSafe for Handle<'_> {}
impl RefUnwindSafe for Handle<'_> {}

/// A type that is a [`Handle`] on the host.
pub trait Opaque<'a> {
    /// Its handle.
    fn handle(&self) -> &Handle<'a>;
    /// Its handle.
    fn handle_mut(&mut self) -> &mut Handle<'a>;
}

struct Object {
    value: Ptr<Void>,
    claim: Arc<Claim>,
    keeper: Keeper,
}

/// The right to free something in the guest.
pub(super) struct Claim {
    /// Null for something that is only borrowed.
    pub block: Ptr<Void>,
    is_object: bool,
    pub given_up: AtomicBool,
    releases: Arc<Releases>,
}

impl Claim {
    pub fn new(cx: &Context, block: u32, is_object: bool) -> Arc<Self> {
        let (block, releases) =
            (Ptr::new(block.into(), cx.state().owner), cx.state().releases.clone());
        Arc::new(Self { block, is_object, given_up: AtomicBool::new(false), releases })
    }

    /// Checks that it is still the host's, and of this instance.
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

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.block.is_null() && !*self.given_up.get_mut() {
            self.releases.push(match self.is_object {
                true => Release::With(|cx, at| call::call(cx, DROP, (at,)), self.block),
                false => Release::Block(self.block.bits()),
            });
        }
    }
}

impl<'h> Handle<'h> {
    /// Reads a handle that may borrow from the call's arguments.
    pub fn lift<'a: 'h>(from: &mut Reader<'_, 'a>) -> Result<Self> {
        let keeper = from.lender().new_keeper();
        Self::read(from, keeper)
    }

    /// Reads a handle whose results cannot borrow from the call's arguments.
    pub fn lift_detached(from: &mut Reader<'_, '_>) -> Result<Self> {
        Self::read(from, Keeper::default())
    }

    fn read(from: &mut Reader<'_, '_>, keeper: Keeper) -> Result<Self> {
        from.charge(size_of::<Object>() + size_of::<Claim>() + keeper.size_of_sources())?;
        let (value, block, cx) = (from.number()?, from.number()?, from.cx());
        let (value, claim) =
            (Ptr::new(value.into(), cx.state().owner), Claim::new(cx, block, true));
        Ok(Self(Arc::new(Object { value, claim, keeper }), PhantomData))
    }

    /// Writes it, as a loan or as a move.
    pub fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        self.restore(to)?;
        if let Some(lender) = to.lender() {
            lender.add_keeper(&self.0.keeper);
        }
        self.write(to);
        Ok(())
    }

    /// Writes it for a `&mut` parameter.
    pub(super) fn lower_mut<'a>(&'a mut self, to: &mut Writer<'_, 'a>) -> Result<()> {
        self.restore(to)?;
        // SAFETY: this has the handle mutably, for `'a`.
        unsafe {
            self.0.keeper.clear();
            to.lender().into_iter().for_each(|lender| lender.add_exclusive(&self.0.keeper));
        }
        self.write(to);
        Ok(())
    }

    /// Lets a result borrow from whatever this borrows from.
    pub(super) fn bequeath(&self, lender: &mut Lender<'h>) {
        // SAFETY: `lift` took the sources from a lender that outlives `'h`.
        unsafe { lender.add_sources_of(&self.0.keeper) }
    }

    pub(super) fn address(&self) -> u32 {
        self.0.value.address()
    }

    fn write(&self, to: &mut Writer<'_, '_>) {
        let block = to.transfer(&self.0.claim);
        to.bytes(&self.address().to_le_bytes());
        to.bytes(&block.to_le_bytes());
    }

    /// Sends back what was changed through `&mut` results.
    fn restore(&self, to: &mut Writer<'_, '_>) -> Result<()> {
        self.0.claim.check(to.cx())?;
        // SAFETY: this has the handle.
        for loan in unsafe { self.0.keeper.take_loans() } {
            to.aside(RESTORE, |to| {
                to.bytes(&loan.place);
                loan.lower(to)
            })?;
        }
        Ok(())
    }
}
