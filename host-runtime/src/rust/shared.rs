//! Numbers that stay in a sandbox between calls.

use std::fmt;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use super::failure::raise;
use super::handle::Claim;
use super::{Domain, Lift, Lower, Reader, Writer};
use crate::{Context, Error, Plain, Result, Span};

/// A sequence of numbers that sandboxed Rust functions take and return without a copy.
///
/// One that the host makes moves into the first sandbox that it is passed to, which is its only
/// copy. One that a sandboxed function returns is never copied. Both sides read and write it in
/// place, through [`view`](Self::view) and [`view_mut`](Self::view_mut).
pub struct Shared<T = u8> {
    len: usize,
    /// The values, until there is a `place`.
    waiting: RwLock<Vec<T>>,
    place: OnceLock<(&'static Domain, Arc<Claim>)>,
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
        let waiting = self.waiting();
        if self.place.get().is_none() {
            return read(&waiting);
        }
        drop(waiting);
        self.in_place(|values| read(values))
    }

    /// The same as [`view`](Self::view), for writing.
    #[track_caller]
    pub fn view_mut<R>(&mut self, write: impl FnOnce(&mut [T]) -> R) -> R {
        match self.place.get() {
            None => write(self.waiting.get_mut().unwrap_or_else(PoisonError::into_inner)),
            Some(_) => self.in_place(write),
        }
    }

    fn waiting(&self) -> RwLockReadGuard<'_, Vec<T>> {
        self.waiting.read().unwrap_or_else(PoisonError::into_inner)
    }

    #[track_caller]
    fn in_place<R>(&self, code: impl FnOnce(&mut [T]) -> R) -> R {
        let outcome = self.place.get().ok_or_else(gone).and_then(|(domain, claim)| {
            let mut entry = domain.visit()?;
            claim.check(entry.cx())?;
            let values = entry.cx().view_mut(self.span(claim))?;
            Ok(domain.lock.away(|| code(values)))
        });
        match outcome {
            Ok(result) => result,
            Err(error) => raise(error),
        }
    }

    fn span(&self, claim: &Claim) -> Span<'static, T> {
        claim.block.cast::<T>().span(self.len)
    }

    fn settle(&self, cx: &mut Context, domain: &'static Domain) -> Result<&Arc<Claim>> {
        if self.place.get().is_none() {
            let viewed = |_| Error::invalid("a `Shared` was passed while it was being viewed");
            let mut waiting = self.waiting.try_write().map_err(viewed)?;
            if self.place.get().is_none() {
                let block = cx.copy_in(&waiting)?.into_ptr().address();
                _ = self.place.set((domain, Claim::new(cx, block, false)));
                *waiting = Vec::new();
            }
        }
        let (_, claim) = self.place.get().ok_or_else(gone)?;
        claim.check(cx).map(|()| claim)
    }
}

fn gone() -> Error {
    Error::invalid("the values are in no sandbox")
}

impl<T: Plain> From<Vec<T>> for Shared<T> {
    fn from(values: Vec<T>) -> Self {
        Self { len: values.len(), waiting: RwLock::new(values), place: OnceLock::new() }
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
        let domain = to.domain();
        let claim = self.settle(to.cx(), domain)?;
        let block = to.transfer(claim);
        to.length(self.len)?;
        to.bytes(&claim.block.address().to_le_bytes());
        to.bytes(&block.to_le_bytes());
        Ok(())
    }
}

impl<'a, S, T: Plain> Lift<'a, S> for Shared<T> {
    fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
        from.charge(size_of::<Claim>())?;
        let (len, address, cx) = (from.number()? as usize, from.number()?, from.cx());
        let claim = Claim::new(cx, address, false);
        cx.view(claim.block.cast::<T>().span(len))?;
        Ok(Self { len, waiting: RwLock::default(), place: (from.domain(), claim).into() })
    }
}
