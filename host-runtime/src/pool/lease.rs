//! A pool's instances for tokio tasks.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use super::Pool;
use crate::cancel::Cancel;
use crate::instance::Wraps;
use crate::sandbox::{Permit, Setup};
use crate::{Buffer, Error, Fault, Frozen, Result, Sandbox};

/// The deadline of an instance that needs one only so that it can be cancelled.
const FAR_OFF: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// One of a pool's instances, which a task calls without stalling its executor.
///
/// Dropping it returns the slot.
pub struct Lease<L: ?Sized> {
    /// This is `None` while a run is in progress, and stays so if that run is cancelled or panics.
    held: Option<Held<L>>,
    cancel: Arc<Cancel>,
}

enum Held<L: ?Sized> {
    /// The instance starts in the first run, on a blocking thread, because starting it may run
    /// guest code.
    Unstarted(Permit, Setup),
    Started(Sandbox<L>),
}

impl<L: Wraps + ?Sized + 'static> Pool<L> {
    /// Awaits an instance, in order of arrival. Dropping the future gives up its turn.
    pub async fn acquire(&self) -> Lease<L> {
        if !self.shared.semaphore.try_acquire() {
            let (_waiting, span) = self.shared.counters.wait();
            self.shared.semaphore.acquire().instrument(span).await;
        }
        self.lease()
    }

    /// An instance, or an error of the kind [`Full`](crate::ErrorKind::Full) at once.
    pub fn try_acquire(&self) -> Result<Lease<L>> {
        if self.shared.semaphore.try_acquire() { Ok(self.lease()) } else { Err(self.shared.full()) }
    }

    /// An instance, or an error of the kind [`Full`](crate::ErrorKind::Full) after `timeout`.
    pub async fn acquire_timeout(&self, timeout: Duration) -> Result<Lease<L>> {
        tokio::time::timeout(timeout, self.acquire()).await.map_err(|_| self.shared.full())
    }

    /// The caller must have acquired the semaphore.
    fn lease(&self) -> Lease<L> {
        let (permit, mut setup) = (self.shared.permit(), self.setup.clone());
        setup.limits.deadline.get_or_insert(FAR_OFF);
        Lease { held: Some(Held::Unstarted(permit, setup)), cancel: Arc::default() }
    }
}

impl<L: Wraps + ?Sized + 'static> Lease<L> {
    /// Runs `work` on one of tokio's blocking threads. A panic in `work` resumes in the caller.
    ///
    /// Dropping the future stops the guest with a [`Cancelled`](crate::FaultKind::Cancelled)
    /// fault, and ends the lease. The slot returns once `work` has.
    pub async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Sandbox<L>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.hand_over(|mut sandbox| {
            let result = work(&mut sandbox);
            (Some(sandbox), result)
        })
        .await
    }

    /// As [`run`](Self::run), for the last use. `work` owns the sandbox, and may freeze it.
    /// Otherwise the slot is wiped on the same thread, which has its pages in the cache.
    pub async fn finish<T: Send + 'static>(
        mut self,
        work: impl FnOnce(Sandbox<L>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.hand_over(|sandbox| (None, work(sandbox))).await
    }

    async fn hand_over<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(Sandbox<L>) -> (Option<Sandbox<L>>, Result<T>) + Send + 'static,
    ) -> Result<T> {
        let (held, cancel) = (self.held.take().ok_or_else(ended)?, self.cancel.clone());
        let cancel_on_drop = scopeguard::guard(&self.cancel, |cancel| cancel.set());
        let running = tokio::task::spawn_blocking(move || {
            let sandbox = match held {
                _ if cancel.is_set() => return (None, Err(ended())),
                Held::Started(sandbox) => sandbox,
                Held::Unstarted(permit, setup) => {
                    match permit.start(&setup, Some(cancel.clone())) {
                        Ok(instance) => Sandbox::new_in(instance, Some(permit), setup.module),
                        Err(error) => return (Some(Held::Unstarted(permit, setup)), Err(error)),
                    }
                }
            };
            let span = sandbox.raw.permit.as_ref().map(|permit| permit.span.clone().entered());
            let (sandbox, result) = work(sandbox);
            drop(span);
            (sandbox.filter(|_| !cancel.is_set()).map(Held::Started), result)
        });
        let outcome = running.await;
        scopeguard::ScopeGuard::into_inner(cancel_on_drop);
        match outcome.map_err(tokio::task::JoinError::try_into_panic) {
            Ok((held, result)) => {
                self.held = held;
                result
            }
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => Err(ended()),
        }
    }

    /// As [`Sandbox::freeze`], for a buffer that [`run`](Self::run) has returned.
    pub fn freeze(mut self, buffer: Buffer) -> Result<Frozen> {
        match self.held.take().ok_or_else(ended)? {
            Held::Started(sandbox) => Sandbox::freeze(sandbox, buffer),
            Held::Unstarted(..) => Err(Error::invalid("the buffer belongs to another sandbox")),
        }
    }
}

fn ended() -> Error {
    Fault::cancelled().into()
}

impl<L: ?Sized> Drop for Lease<L> {
    fn drop(&mut self) {
        if let Some(Held::Started(sandbox)) = self.held.take() {
            sandbox.raw.drop_without_blocking();
        }
    }
}

impl<L: ?Sized> fmt::Debug for Lease<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease").field("ended", &self.held.is_none()).finish_non_exhaustive()
    }
}
