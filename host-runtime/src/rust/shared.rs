//! Numbers that stay in a sandbox between calls.

use std::fmt;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::failure::raise;
use super::handle::Ownership;
use super::{Domain, Lift, Lower, Reader, Writer};
use crate::{Context, Error, Plain, Result};

/// A sequence of numbers that sandboxed Rust functions take and return without a copy.
///
/// One that the host makes moves into the first sandbox that it is passed to, which is its only
/// copy. One that a sandboxed function returns is never copied. Both sides read and write it in
/// place, through [`view`](Self::view) and [`view_mut`](Self::view_mut).
pub struct Shared<T = u8> {
    len: usize,
    /// The values, until they move into a sandbox.
    on_host: RwLock<Vec<T>>,
    in_sandbox: OnceLock<(&'static Domain, Arc<Ownership>)>,
}

impl<T: Plain> Shared<T> {
    /// `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        vec![T::zeroed(); len].into()
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Shows the values to `read`. Their sandbox runs no call meanwhile: one from `read` fails,
    /// and one from another thread waits.
    ///
    /// # Panics
    ///
    /// With a [`Fault`](crate::Fault) as the payload, if a fault has ended their instance.
    #[track_caller]
    pub fn view<R>(&self, read: impl FnOnce(&[T]) -> R) -> R {
        let on_host = self.on_host.read().unwrap_or_else(PoisonError::into_inner);
        if self.in_sandbox.get().is_none() {
            return read(&on_host);
        }
        drop(on_host);
        self.in_place(|values| read(values))
    }

    /// The same as [`view`](Self::view), for writing.
    #[track_caller]
    pub fn view_mut<R>(&mut self, write: impl FnOnce(&mut [T]) -> R) -> R {
        match self.in_sandbox.get() {
            None => write(self.on_host.get_mut().unwrap_or_else(PoisonError::into_inner)),
            Some(_) => self.in_place(write),
        }
    }

    #[track_caller]
    fn in_place<R>(&self, code: impl FnOnce(&mut [T]) -> R) -> R {
        let outcome = self.in_sandbox.get().ok_or_else(gone).and_then(|(domain, ownership)| {
            let mut guard = domain.lock_instance()?;
            ownership.check(guard.cx())?;
            let values = guard.cx().view_mut(ownership.block.cast::<T>().span(self.len))?;
            Ok(domain.lock.run_user_code(|| code(values)))
        });
        match outcome {
            Ok(result) => result,
            Err(error) => raise(error),
        }
    }

    fn move_into_sandbox(
        &self,
        cx: &mut Context,
        domain: &'static Domain,
    ) -> Result<&Arc<Ownership>> {
        if self.in_sandbox.get().is_none() {
            let viewed = |_| Error::invalid("a `Shared` was passed while it was being viewed");
            let mut on_host = self.on_host.try_write().map_err(viewed)?;
            if self.in_sandbox.get().is_none() {
                let block = cx.copy_in(&on_host)?.into_ptr().address();
                _ = self.in_sandbox.set((domain, Ownership::new(cx, block, false)));
                *on_host = Vec::new();
            }
        }
        let (_, ownership) = self.in_sandbox.get().ok_or_else(gone)?;
        ownership.check(cx).map(|()| ownership)
    }
}

fn gone() -> Error {
    Error::invalid("the values are in no sandbox")
}

impl<T: Plain> From<Vec<T>> for Shared<T> {
    fn from(values: Vec<T>) -> Self {
        Self { len: values.len(), on_host: RwLock::new(values), in_sandbox: OnceLock::new() }
    }
}

impl<T> std::panic::UnwindSafe for Shared<T> {}
impl<T> std::panic::RefUnwindSafe for Shared<T> {}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<S, T: Plain> Lower<S> for Shared<T> {
    fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
        let ownership = self.move_into_sandbox(to.cx, to.domain)?;
        let block = to.transfer(ownership);
        to.length(self.len)?;
        to.bytes(&ownership.block.address().to_le_bytes());
        to.bytes(&block.to_le_bytes());
        Ok(())
    }
}

impl<'a, S, T: Plain> Lift<'a, S> for Shared<T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.charge(size_of::<Ownership>())?;
        let (len, address, cx) = (from.number()? as usize, from.number()?, from.cx);
        let ownership = Ownership::new(cx, address, false);
        cx.view(ownership.block.cast::<T>().span(len))?;
        Ok(Self { len, on_host: RwLock::default(), in_sandbox: (from.domain, ownership).into() })
    }
}
