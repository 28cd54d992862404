//! The host's side of a snapshot. Memory and globals are the back end's.

use std::time::Instant;

use super::Prepare;
use crate::backend::{self, BoxedMachine};
use crate::canonical::Handles;
use crate::instance::{State, Wraps};
use crate::memory::Owner;
use crate::module::Builtin;
use crate::sandbox::Setup;
use crate::wasi::Wasi;
use crate::{Context, Error, PoolOptions, Result, entry, exchange};

pub struct Snapshot {
    owner: Owner,
    stack_pointer: Option<u64>,
    started: Option<Instant>,
    /// `None` if the instance had no grants and made no WASI call.
    wasi: Option<Wasi>,
    handles: Handles,
}

impl Snapshot {
    /// Starts the model, and runs the pool's set-up in it. If there is no set-up to run, the result
    /// has no snapshot, and each instance then runs its own constructors.
    pub fn take<L: Wraps + ?Sized>(
        setup: &Setup,
        options: &PoolOptions,
        prepare: Option<Prepare<'_, L>>,
    ) -> Result<(BoxedMachine, Option<Self>)> {
        let mut state = setup.state()?;
        state.owner = Owner::of_snapshot();
        let mut model = backend::start(setup.module, state)?;
        // A module has constructors at run time only if their result differs from run to run, so
        // they are not run merely to give the snapshot a heap.
        if prepare.is_none() && (options.heap == 0 || model.has_export(Builtin::Initialize as u32))
        {
            // If no instance would fit in the limit, this fails once here and not at each checkout.
            let top = model.stack_pointer();
            model.state_mut().set_stack(top)?;
            return Ok((model, None));
        }
        let cx = Context::new_mut(&mut *model);
        entry::initialize(cx)?;
        prepare.map_or(Ok(()), |prepare| prepare(L::wrap_mut(cx)))?;
        if options.heap > 0 {
            cx.release_pending()?;
            drop(cx.alloc_unset::<u8>(options.heap)?);
        }
        cx.release_pending()?;

        let state = cx.state_mut();
        let wasi = state.extensions.get::<Wasi>().cloned();
        if wasi.as_ref().is_some_and(|wasi| wasi.drew_entropy) && !options.share_entropy {
            return Err(Error::setup(
                "the library has drawn random bytes before the snapshot, and every instance would \
                 share them; draw them in each instance, or allow it with `share_entropy`",
            ));
        }
        let handles = Handles::of(state)
            .filter(|_| state.callbacks().is_empty() && !exchange::is_member(state));
        let handles = handles.ok_or_else(|| {
            Error::setup(
                "a snapshot cannot hold a callback, a resource of the host's or a place in an \
                 exchange, since instances would share it; make it in each instance",
            )
        })?;
        let State { owner, idle_stack_pointer: stack_pointer, started, .. } = *state;
        Ok((model, Some(Self { owner, stack_pointer, started, wasi, handles })))
    }

    /// Makes a new instance's state that of the snapshot.
    pub fn restore(&self, state: &mut State) -> Result<()> {
        state.owner = state.owner.descended_from(self.owner);
        state.set_stack(self.stack_pointer)?;
        state.started = self.started;
        self.wasi.iter().for_each(|snapshot| Wasi::of(state).resume(snapshot));
        self.handles.restore(state)
    }
}
