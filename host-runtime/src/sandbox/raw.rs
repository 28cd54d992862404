//! A sandbox without its library's type, and its tie to the pool that it may come from.

use std::sync::Arc;

use tracing::Span;

use super::Setup;
use crate::Result;
use crate::backend::OwnedInstance;
use crate::cancel::Cancel;

/// An instance, and its permit if it comes from a pool.
pub(crate) struct RawSandbox {
    /// This field comes first, so that the slot is wiped before the permit admits the next caller.
    pub instance: OwnedInstance,
    pub permit: Option<Permit>,
}

/// A pool, as its sandboxes see it. Each `span` is that of the sandbox's [`Permit`].
pub(crate) trait InstanceSource: Send + Sync {
    /// An instance in the state of the pool's snapshot.
    fn start(
        &self,
        span: &Span,
        setup: &Setup,
        cancel: Option<Arc<Cancel>>,
    ) -> Result<OwnedInstance>;

    /// Wipes an instance that [`start`](Self::start) gave.
    fn end(&self, span: &Span, instance: &mut OwnedInstance);

    /// Takes a permit back.
    fn release(&self);
}

/// The right to one of a pool's instances at a time. Dropping it admits the next caller.
pub(crate) struct Permit {
    pub source: Arc<dyn InstanceSource>,
    pub span: Span,
}

impl Permit {
    pub fn start(&self, setup: &Setup, cancel: Option<Arc<Cancel>>) -> Result<OwnedInstance> {
        self.source.start(&self.span, setup, cancel)
    }

    pub fn end(&self, instance: &mut OwnedInstance) {
        self.source.end(&self.span, instance);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.source.release();
    }
}

impl RawSandbox {
    /// Drops it, on a blocking thread if the wipe could stall one of tokio's executors.
    #[cfg(feature = "tokio")]
    pub fn drop_without_blocking(self) {
        /// A memory up to this size is wiped in a few milliseconds at worst.
        const QUICK_TO_WIPE: usize = 32 << 20;
        if self.instance.context().machine().memory().0.len() > QUICK_TO_WIPE
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn_blocking(|| drop(self));
        }
    }
}

impl Drop for RawSandbox {
    fn drop(&mut self) {
        if let Some(permit) = &self.permit {
            permit.end(&mut self.instance);
        }
    }
}
