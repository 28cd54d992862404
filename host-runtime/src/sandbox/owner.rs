//! The owner of an instance.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{Frozen, Permit, RawSandbox, Setup};
use crate::backend::{self, OwnedInstance};
use crate::instance::{State, Wraps};
use crate::module::Module;
use crate::{Buffer, Context, Result, entry};

/// One instance of a library, isolated from the host and from every other instance.
///
/// It dereferences to the library's context, which has the library's functions, and from there
/// to [`Context`], which has buffers and views.
pub struct Sandbox<L: ?Sized> {
    pub(crate) raw: RawSandbox,
    module: &'static Module,
    library: PhantomData<fn(&L)>,
}

impl<L: Wraps + ?Sized> Sandbox<L> {
    /// Replaces the instance by a fresh one with the same set-up, as is needed after a
    /// fault. Buffers, handles and pointers from the old one give errors from now on.
    ///
    /// A pool's sandbox goes back to the pool's snapshot, and does not have to wait.
    pub fn reset(&mut self) -> Result<()> {
        let state = self.raw.instance.context().state();
        let setup = Setup::of(self.module, state);
        let Some(permit) = &self.raw.permit else {
            *self = Self::start(&setup)?;
            return Ok(());
        };
        let fresh = permit.start(&setup, state.cancel.clone())?;
        permit.end(&mut std::mem::replace(&mut self.raw.instance, fresh));
        Ok(())
    }

    /// Gives the sandbox up for an owned view of one of its buffers, which no guest code can
    /// change any more. It is written `Sandbox::freeze(sandbox, buffer)`.
    pub fn freeze(sandbox: Self, buffer: Buffer) -> Result<Frozen> {
        Frozen::new(sandbox.raw, &buffer)
    }

    /// About how many bytes its slot keeps resident, if its pool can rewind it.
    #[inline]
    pub(crate) fn footprint(&self) -> Option<usize> {
        self.raw.instance.footprint()
    }

    pub(crate) fn start(setup: &Setup) -> Result<Self> {
        let mut machine = backend::start(setup.module, setup.state()?)?;
        entry::initialize(Context::new_mut(&mut *machine))?;
        Ok(Self::new_in(OwnedInstance::new(machine, None), None, setup.module))
    }

    pub(crate) fn new_in(
        instance: OwnedInstance,
        permit: Option<Permit>,
        module: &'static Module,
    ) -> Self {
        Self { raw: RawSandbox { instance, permit }, module, library: PhantomData }
    }
}

impl<L: Wraps + ?Sized> Deref for Sandbox<L> {
    type Target = L;

    #[inline]
    fn deref(&self) -> &L {
        L::wrap(self.raw.instance.context())
    }
}

impl<L: Wraps + ?Sized> DerefMut for Sandbox<L> {
    #[inline]
    fn deref_mut(&mut self) -> &mut L {
        L::wrap_mut(self.raw.instance.context_mut())
    }
}

impl<L: ?Sized> fmt::Debug for Sandbox<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { limits, fault, .. } = self.raw.instance.context().state();
        f.debug_struct("Sandbox").field("limits", limits).field("fault", fault).finish()
    }
}
