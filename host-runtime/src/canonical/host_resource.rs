//! Resources that the guest imports. Each is a generated trait, and its values are `Arc<dyn _>`.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::import::{handle_of, run_import};
use super::table::{self, Referent};
use super::{Layout, Lift, Lifter, Lower, Lowerer, Type, World};
use crate::{Context, Error, Result};

/// A resource of the host's as WIT's `borrow`: the guest has it for one call, or lends it for one.
pub struct Borrowed<R: ?Sized>(pub Arc<R>);

impl<R: ?Sized> Deref for Borrowed<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.0
    }
}

impl<R: ?Sized + fmt::Debug> fmt::Debug for Borrowed<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<R: ?Sized> Type for Arc<R> {
    const LAYOUT: Layout = u32::LAYOUT;
}

impl<R: ?Sized + Send + Sync + 'static> Lift for Arc<R> {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        let handle = from.word()?;
        match World::of(from.state).table.remove::<R>(handle)? {
            Referent::Host { lent: true, .. } => {
                Err(Error::invalid(format_args!("the handle {handle} is only borrowed")))
            }
            referent => object(&referent, handle),
        }
    }
}

impl<R: ?Sized + Send + Sync + 'static> Lower for Arc<R> {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        hand_over(self, false, to)
    }

    fn lower_ref(&self, to: &mut Lowerer<'_>) -> Result<()> {
        hand_over(self, true, to)
    }
}

impl<R: ?Sized> Type for Borrowed<R> {
    const LAYOUT: Layout = u32::LAYOUT;
}

impl<R: ?Sized + Send + Sync + 'static> Lift for Borrowed<R> {
    fn lift(from: &mut Lifter<'_>) -> Result<Self> {
        let handle = from.word()?;
        object(World::of(from.state).table.get::<R>(handle)?, handle).map(Self)
    }
}

impl<R: ?Sized + Send + Sync + 'static> Lower for Borrowed<R> {
    fn lower(&self, to: &mut Lowerer<'_>) -> Result<()> {
        hand_over(&self.0, true, to)
    }
}

/// The import that drops a handle.
pub fn host_resource_drop<R: ?Sized + 'static>(cx: &mut Context, args: &[u64]) -> Result<u64> {
    run_import(cx, |cx| {
        World::of(cx.state_mut()).table.remove::<R>(handle_of(args)?).map(|_| Ok(0))
    })
}

fn hand_over<R: ?Sized + Send + Sync + 'static>(
    object: &Arc<R>,
    lent: bool,
    to: &mut Lowerer<'_>,
) -> Result<()> {
    let referent = Referent::Host { object: Box::new(object.clone()), lent };
    let id = table::insert::<R>(to.cx.state_mut(), referent)?;
    to.handles.push(id);
    to.put(&id.handle)
}

fn object<R: ?Sized + 'static>(referent: &Referent, handle: u32) -> Result<Arc<R>> {
    let found = match referent {
        Referent::Host { object, .. } => object.downcast_ref(),
        Referent::Guest { .. } => None,
    };
    found.cloned().ok_or_else(|| table::not_a_handle(handle))
}
