//! The set-up of a sandbox.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::canonical::Factory;
use crate::context::Wraps;
use crate::module::Module;
use crate::sandbox::Setup;
use crate::{Accepts, Limits, Pool, PoolOptions, Result, Sandbox};

/// What a [`Sandbox`] starts with, and gets again when it is reset.
#[must_use = "nothing happens until `start` or `pool`"]
pub struct Builder<L: ?Sized> {
    module: &'static Module,
    limits: Limits,
    #[cfg(feature = "grants")]
    grants: Option<crate::Grants>,
    host: Option<Factory>,
    library: PhantomData<fn(&L)>,
}

/// A builder for any module.
pub fn builder<L: ?Sized>(module: &'static Module) -> Builder<L> {
    Builder {
        module,
        limits: Limits::new(),
        #[cfg(feature = "grants")]
        grants: None,
        host: None,
        library: PhantomData,
    }
}

impl<L: Wraps + ?Sized> Builder<L> {
    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Gives the guest access to streams, variables and files.
    #[cfg(feature = "grants")]
    pub fn grants(self, grants: crate::Grants) -> Self {
        Self { grants: Some(grants), ..self }
    }

    /// Gives a WIT world what it imports. Each instance calls a clone of `host`, so state that
    /// must outlast a reset belongs in an `Arc`.
    pub fn host<H: Clone + Send + 'static>(self, host: H) -> Self
    where
        L: Accepts<H>,
    {
        Self { host: Some(Factory::cloning::<L, H>(host)), ..self }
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
        let Self { module, limits, host: hosts, .. } = self;
        #[cfg(feature = "grants")]
        if let Some(grants) = self.grants {
            return Ok(Setup { module, limits, granted: Arc::new(grants.check()?), hosts });
        }
        Ok(Setup { module, limits, granted: Arc::default(), hosts })
    }
}

impl<L: ?Sized> fmt::Debug for Builder<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("limits", &self.limits).finish_non_exhaustive()
    }
}
