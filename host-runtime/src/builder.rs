//! The set-up of a sandbox.

use std::fmt;
use std::marker::PhantomData;

use crate::canonical::Factory;
use crate::instance::Wraps;
use crate::module::{Library, Module};
use crate::sandbox::Setup;
use crate::{Accepts, Limits, Pool, PoolOptions, Result, Sandbox};

/// What a [`Sandbox`] starts with, and gets again when it is reset.
#[must_use = "nothing happens until `start` or `pool`"]
pub struct Builder<L: ?Sized> {
    setup: Setup,
    #[cfg(feature = "grants")]
    grants: Option<crate::Grants>,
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

    /// For a pool, and for an instance that needs more than limits: grants, or a host for its
    /// imports.
    pub fn builder() -> Builder<L> {
        builder(L::module())
    }
}

/// Starts an instance of any module.
pub fn instantiate<L: Wraps + ?Sized>(
    module: &'static Module,
    limits: Limits,
) -> Result<Sandbox<L>> {
    builder(module).limits(limits).start()
}

/// A sandbox for a single call. On top of the default, it has memory for `input` bytes, an output
/// and working space that grow with them, and the `max` bytes of output that the caller allows.
pub fn one_shot<L: Library + ?Sized>(input: usize, max: usize) -> Result<Sandbox<L>> {
    let data = input.saturating_mul(3).saturating_add(max).saturating_add(max / 4);
    Sandbox::with_limits(Limits::new().memory(Limits::new().memory.saturating_add(data)))
}

/// A builder for any module.
pub fn builder<L: ?Sized>(module: &'static Module) -> Builder<L> {
    Builder {
        setup: Setup { module, limits: Limits::new(), granted: None, hosts: None },
        #[cfg(feature = "grants")]
        grants: None,
        library: PhantomData,
    }
}

impl<L: Wraps + ?Sized> Builder<L> {
    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { setup: Setup { limits, ..self.setup }, ..self }
    }

    /// Gives the guest access to streams, variables and files.
    #[cfg(feature = "grants")]
    pub fn grants(self, grants: crate::Grants) -> Self {
        Self { grants: Some(grants), ..self }
    }

    pub(crate) fn granted(self, granted: std::sync::Arc<crate::wasi::Granted>) -> Self {
        Self { setup: Setup { granted: Some(granted), ..self.setup }, ..self }
    }

    /// Gives a WIT world what it imports. Each instance calls a clone of `host`, so state that
    /// must outlast a reset belongs in an `Arc`.
    pub fn host<H: Clone + Send + 'static>(self, host: H) -> Self
    where
        L: Accepts<H>,
    {
        let hosts = Some(Factory::cloning::<L, H>(host));
        Self { setup: Setup { hosts, ..self.setup }, ..self }
    }

    /// Starts the instance.
    pub fn start(self) -> Result<Sandbox<L>> {
        Sandbox::start(&self.finish()?)
    }

    /// Makes a pool of such instances, from a capacity or from [`PoolOptions`].
    pub fn pool(self, options: impl Into<PoolOptions>) -> Result<Pool<L>> {
        Pool::new(self.finish()?, options.into(), None)
    }

    /// Runs `prepare` once, and makes a pool whose instances all start as it has left the library.
    /// The buffers, handles and pointers that it returns work in each of them.
    pub fn pool_with<T>(
        self,
        options: impl Into<PoolOptions>,
        prepare: impl FnOnce(&mut L) -> Result<T>,
    ) -> Result<(Pool<L>, T)> {
        let (mut prepare, mut made) = (Some(prepare), None);
        let mut once = |library: &mut L| {
            made = prepare.take().map(|prepare| prepare(library)).transpose()?;
            Ok(())
        };
        let pool = Pool::new(self.finish()?, options.into(), Some(&mut once))?;
        Ok((pool, made.expect("a pool runs its set-up")))
    }

    fn finish(self) -> Result<Setup> {
        #[cfg(feature = "grants")]
        if let Some(grants) = self.grants {
            return Ok(Setup { granted: Some(grants.check()?), ..self.setup });
        }
        Ok(self.setup)
    }
}

impl<L: ?Sized> fmt::Debug for Builder<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("limits", &self.setup.limits).finish_non_exhaustive()
    }
}
