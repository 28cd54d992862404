//! The owner of an instance.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::backend::{self, Machine};
use crate::builder::builder;
use crate::canonical::{Factory, Hosts};
use crate::context::Wraps;
use crate::imports::{Granted, Wasi};
use crate::module::Module;
use crate::state::State;
use crate::{Builder, Context, Limits, Result, call};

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
    machine: Box<dyn Machine + Send + Sync>,
    module: &'static Module,
    library: PhantomData<fn(&L)>,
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

    /// For an instance that needs more than limits: grants, or a host for its imports.
    pub fn builder() -> Builder<L> {
        builder(L::module())
    }
}

impl<L: Wraps + ?Sized> Sandbox<L> {
    /// Replaces the instance by a fresh one with the same set-up, as is needed after a
    /// fault. Buffers, handles and pointers from the old one give errors from now on.
    pub fn reset(&mut self) -> Result<()> {
        let State { limits, wasi, world, .. } = self.machine.state();
        *self = start(self.module, limits.clone(), wasi.granted(), world.hosts.factory.clone())?;
        Ok(())
    }
}

/// Starts an instance of any module.
pub fn instantiate<L: Wraps + ?Sized>(
    module: &'static Module,
    limits: Limits,
) -> Result<Sandbox<L>> {
    start(module, limits, Arc::default(), None)
}

pub(crate) fn start<L: Wraps + ?Sized>(
    module: &'static Module,
    limits: Limits,
    granted: Arc<Granted>,
    hosts: Option<Factory>,
) -> Result<Sandbox<L>> {
    if module.needs_host && hosts.is_none() {
        return Err(Hosts::missing());
    }
    let mut state = State::new(limits, Wasi::new(granted));
    state.world.hosts = Hosts::new(hosts);
    let mut machine = backend::start(module, state)?;
    call::initialize(Context::new_mut(&mut *machine))?;
    Ok(Sandbox { machine, module, library: PhantomData })
}

impl<L: Wraps + ?Sized> Deref for Sandbox<L> {
    type Target = L;

    #[inline]
    fn deref(&self) -> &L {
        L::wrap(Context::new(&*self.machine))
    }
}

impl<L: Wraps + ?Sized> DerefMut for Sandbox<L> {
    #[inline]
    fn deref_mut(&mut self) -> &mut L {
        L::wrap_mut(Context::new_mut(&mut *self.machine))
    }
}

impl<L: ?Sized> fmt::Debug for Sandbox<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { limits, fault, .. } = self.machine.state();
        f.debug_struct("Sandbox").field("limits", limits).field("fault", fault).finish()
    }
}
