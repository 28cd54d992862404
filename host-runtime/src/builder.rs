//! The set-up of a sandbox.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::canonical::Factory;
use crate::context::Wraps;
use crate::module::Module;
use crate::{Accepts, Limits, Result, Sandbox, sandbox};

/// What a [`Sandbox`] starts with, and gets again when it is reset.
#[must_use = "nothing happens until `start`"]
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
        #[cfg(feature = "grants")]
        if let Some(grants) = self.grants {
            return sandbox::start(self.module, self.limits, Arc::new(grants.check()?), self.host);
        }
        sandbox::start(self.module, self.limits, Arc::default(), self.host)
    }
}

impl<L: ?Sized> fmt::Debug for Builder<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("limits", &self.limits).finish_non_exhaustive()
    }
}
