//! Resources that the guest exports. It knows each by its `rep`, an address that the host only
//! passes on.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::import::{handle_of, run_import};
use super::table::{self, Referent};
use super::{Lifter, Lowerer, World};
use crate::instance::{Free, Release, Releases};
use crate::memory::Owner;
use crate::{Context, Error, Ptr, Result, Void};

/// A generated type that wraps a [`Resource`]. It crosses as `own`, and a reference as `borrow`.
pub trait Exported: Sized + 'static {
    /// The position of its destructor in the module's list of exports.
    const DESTRUCTOR: u32;

    /// Takes the object over.
    fn wrap(resource: Resource) -> Self;

    /// The object.
    fn resource(&self) -> &Resource;
}

/// An object in the guest that the host owns. Dropping it queues its destructor.
pub struct Resource {
    rep: u32,
    owner: Owner,
    destroy: Free,
    releases: Arc<Releases>,
    /// Set once the guest owns it again.
    given: AtomicBool,
}

impl Resource {
    fn rep_in(&self, cx: &Context) -> Result<u32> {
        if !cx.state().owner.inherits(self.owner) {
            return Err(Error::invalid(
                "the resource belongs to another sandbox, or to this one before a reset",
            ));
        }
        if self.given.load(Ordering::Relaxed) {
            return Err(Error::invalid("the resource has been given to the guest"));
        }
        Ok(self.rep)
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        if !*self.given.get_mut() {
            self.releases.push(Release::With(self.destroy, Ptr::new(self.rep.into(), self.owner)));
        }
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.rep)
    }
}

impl Lifter<'_> {
    /// An `own` handle.
    pub fn resource<R: Exported>(&mut self) -> Result<R> {
        let handle = self.word()?;
        let Referent::Guest { rep, destroy } = World::of(self.state).table.remove::<R>(handle)?
        else {
            return Err(table::not_a_handle(handle));
        };
        let (owner, releases) = (self.state.owner, self.state.releases.clone());
        Ok(R::wrap(Resource { rep, owner, destroy, releases, given: false.into() }))
    }
}

impl Lowerer<'_> {
    /// An `own` handle.
    pub fn resource<R: Exported>(&mut self, value: &R) -> Result<()> {
        let resource = value.resource();
        let referent =
            Referent::Guest { rep: resource.rep_in(self.cx)?, destroy: resource.destroy };
        let id = table::insert::<R>(self.cx.state_mut(), referent)?;
        resource.given.store(true, Ordering::Relaxed);
        self.handles.push(id);
        self.put(&id.handle)
    }

    /// A `borrow` handle, which for the guest's own resource is the `rep`.
    pub fn borrow<R: Exported>(&mut self, value: &R) -> Result<()> {
        self.put(&value.resource().rep_in(self.cx)?)
    }
}

/// Declares the type for a resource, with the position of its destructor.
#[doc(hidden)]
#[macro_export]
macro_rules! __resource {
    ($(#[$docs:meta])* $name:ident, $destructor:expr) => {
        $(#[$docs])*
        #[derive(Debug)]
        pub struct $name($crate::__private::canonical::Resource);

        impl $crate::__private::canonical::Exported for $name {
            const DESTRUCTOR: u32 = $destructor;

            fn wrap(resource: $crate::__private::canonical::Resource) -> Self {
                Self(resource)
            }

            fn resource(&self) -> &$crate::__private::canonical::Resource {
                &self.0
            }
        }

        impl $crate::__private::canonical::Type for $name {
            const LAYOUT: $crate::__private::canonical::Layout =
                <u32 as $crate::__private::canonical::Type>::LAYOUT;
        }

        impl $crate::__private::canonical::Lift for $name {
            fn lift(from: &mut $crate::__private::canonical::Lifter<'_>) -> $crate::Result<Self> {
                from.resource()
            }
        }

        impl $crate::__private::canonical::Lower for $name {
            fn lower(&self, to: &mut $crate::__private::canonical::Lowerer<'_>) -> $crate::Result<()> {
                to.resource(self)
            }

            fn lower_ref(&self, to: &mut $crate::__private::canonical::Lowerer<'_>) -> $crate::Result<()> {
                to.borrow(self)
            }
        }
    };
}

/// The import that makes a handle.
pub fn resource_new<R: Exported>(cx: &mut Context, args: &[u64]) -> Result<u64> {
    run_import(cx, |cx| {
        let referent = Referent::Guest { rep: new_rep(args)?, destroy: destroy::<R> };
        Ok(Ok(table::insert::<R>(cx.state_mut(), referent)?.handle.into()))
    })
}

/// The import that gives a handle's `rep`.
pub fn resource_rep<R: Exported>(cx: &mut Context, args: &[u64]) -> Result<u64> {
    run_import(cx, |cx| Ok(Ok(rep_of::<R>(cx, handle_of(args)?)?.into())))
}

/// The import that drops a handle, and with it the object.
pub fn resource_drop<R: Exported>(cx: &mut Context, args: &[u64]) -> Result<u64> {
    run_import(cx, |cx| {
        let handle = handle_of(args)?;
        let rep = rep_of::<R>(cx, handle)?;
        World::of(cx.state_mut()).table.remove::<R>(handle)?;
        Ok(crate::call::call(cx, R::DESTRUCTOR, (u64::from(rep),)).map(|()| 0))
    })
}

/// Reads the one argument of [`resource_new`]. It must fit in 32 bits, as every valid address does,
/// because a borrow passes it in so many.
fn new_rep(args: &[u64]) -> Result<u32> {
    let rep = <[u64; 1]>::try_from(args).ok().and_then(|[rep]| rep.try_into().ok());
    rep.ok_or_else(|| Error::invalid("a new resource has no address in the sandbox"))
}

fn rep_of<R: Exported>(cx: &mut Context, handle: u32) -> Result<u32> {
    match World::of(cx.state_mut()).table.get::<R>(handle)? {
        Referent::Guest { rep, .. } => Ok(*rep),
        Referent::Host { .. } => Err(table::not_a_handle(handle)),
    }
}

/// Runs a resource's destructor. During a call it is postponed until that call has ended, because
/// the guest does not expect it then.
fn destroy<R: Exported>(cx: &mut Context, rep: Ptr<Void>) -> Result<()> {
    if cx.state().stack_base.is_some() {
        World::of(cx.state_mut()).postponed.push(Release::With(destroy::<R>, rep));
        return Ok(());
    }
    crate::call::call(cx, R::DESTRUCTOR, (rep,))
}
