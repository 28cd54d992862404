//! The owner of an instance.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::backend::{self, Occupied};
use crate::builder::builder;
use crate::canonical::{Factory, Hosts};
use crate::context::Wraps;
use crate::imports::{Granted, Wasi};
use crate::module::Module;
use crate::pool::Seat;
use crate::state::State;
use crate::{Buffer, Builder, Context, Frozen, Limits, Result, call};

/// The `Context` type of a generated crate. Only generated code implements this.
pub trait Library: Wraps {
    #[doc(hidden)]
    fn module() -> &'static Module;
}

/// One instance of a library, isolated from the host and from every other instance.
///
/// It dereferences to the library's context, which has the library's functions, and from there
/// to [`Context`], which has buffers and views.
pub struct Sandbox<L: ?Sized> {
    pub(crate) tenant: Tenant,
    module: &'static Module,
    library: PhantomData<fn(&L)>,
}

/// An instance, and its seat if it is a pool's.
pub(crate) struct Tenant {
    /// It comes first, so that it is vacated before the seat lets the next caller in.
    instance: Occupied,
    pub seat: Option<Seat>,
}

/// What an instance starts with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub module: &'static Module,
    pub limits: Limits,
    pub granted: Arc<Granted>,
    pub hosts: Option<Factory>,
}

impl<L: Library + ?Sized> Sandbox<L> {
    /// Starts an instance with the default [`Limits`].
    pub fn new() -> Result<Self> {
        Self::with_limits(Limits::new())
    }

    /// Starts an instance with these limits.
    pub fn with_limits(limits: Limits) -> Result<Self> {
        instantiate(L::module(), limits)
    }

    /// For a pool, and for an instance that needs more than limits: grants, or a host for its
    /// imports.
    pub fn builder() -> Builder<L> {
        builder(L::module())
    }
}

impl<L: Wraps + ?Sized> Sandbox<L> {
    /// Replaces the instance by a fresh one with the same set-up, as is needed after a
    /// fault. Buffers, handles and pointers from the old one give errors from now on.
    ///
    /// A pool's sandbox goes back to the pool's snapshot, and does not have to wait.
    pub fn reset(&mut self) -> Result<()> {
        let State { limits, wasi, world, cancel, .. } = self.tenant.context().state();
        let (limits, granted, hosts) =
            (limits.clone(), wasi.granted(), world.hosts.factory.clone());
        let setup = Setup { module: self.module, limits, granted, hosts };
        let Some(seat) = &self.tenant.seat else {
            *self = Self::start(&setup)?;
            return Ok(());
        };
        let fresh = seat.start(&setup, cancel.clone())?;
        seat.end(&mut std::mem::replace(&mut self.tenant.instance, fresh));
        Ok(())
    }

    /// Gives the sandbox up for an owned view of one of its buffers, which no guest code can
    /// change any more. It is written `Sandbox::freeze(sandbox, buffer)`.
    pub fn freeze(sandbox: Self, buffer: Buffer) -> Result<Frozen> {
        Frozen::new(sandbox.tenant, &buffer)
    }

    pub(crate) fn start(setup: &Setup) -> Result<Self> {
        let mut machine = backend::start(setup.module, setup.state()?)?;
        call::initialize(Context::new_mut(&mut *machine))?;
        Ok(Self::new_in(Occupied::new(machine, None), None, setup.module))
    }

    pub(crate) fn new_in(instance: Occupied, seat: Option<Seat>, module: &'static Module) -> Self {
        Self { tenant: Tenant { instance, seat }, module, library: PhantomData }
    }
}

/// Starts an instance of any module.
pub fn instantiate<L: Wraps + ?Sized>(
    module: &'static Module,
    limits: Limits,
) -> Result<Sandbox<L>> {
    builder(module).limits(limits).start()
}

impl Setup {
    pub fn state(&self) -> Result<State> {
        if self.module.needs_host && self.hosts.is_none() {
            return Err(Hosts::missing());
        }
        let mut state = State::new(self.limits.clone(), Wasi::new(self.granted.clone()));
        state.world.hosts = Hosts::new(self.hosts.clone());
        Ok(state)
    }
}

impl Tenant {
    #[inline]
    pub fn context(&self) -> &Context {
        self.instance.context()
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        if let Some(seat) = &self.seat {
            seat.end(&mut self.instance);
        }
    }
}

impl<L: Wraps + ?Sized> Deref for Sandbox<L> {
    type Target = L;

    #[inline]
    fn deref(&self) -> &L {
        L::wrap(self.tenant.context())
    }
}

impl<L: Wraps + ?Sized> DerefMut for Sandbox<L> {
    #[inline]
    fn deref_mut(&mut self) -> &mut L {
        L::wrap_mut(self.tenant.instance.context_mut())
    }
}

impl<L: ?Sized> fmt::Debug for Sandbox<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { limits, fault, .. } = self.tenant.context().state();
        f.debug_struct("Sandbox").field("limits", limits).field("fault", fault).finish()
    }
}
