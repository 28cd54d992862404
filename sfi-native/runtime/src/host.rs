//! Calls from the guest to the host's own code.

use crate::abi::{Callback, Header, Trap, ValType};
use crate::instance::RuntimeState;
use crate::{Instance, call, thread};

/// The owner of an [`Instance`]. No method may unwind: that would abort the process.
///
/// # Safety
///
/// `instance` must always give the same one, and an import may return a function reference only if
/// it is null or has come from that instance.
pub unsafe trait Embedder: Sized {
    /// The instance that this owns.
    fn instance(&mut self) -> &mut Instance<Self>;

    /// Runs an import, whose results replace its arguments. `false` stops the guest.
    fn import(&mut self, index: usize, words: &mut [u64]) -> bool;

    /// Decides on more bytes of memory or table.
    fn grow(&mut self, bytes: usize) -> Growth;
}

/// The answer to a guest that wants to grow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    /// It may.
    Granted,
    /// The instruction gives -1.
    Refused,
    /// The call ends.
    Fatal,
}

/// What [`Instance::add_function`] puts into a table.
pub trait HostFunction<E>: Send + Sync + 'static {
    /// Replaces the arguments by the results. `false` stops the guest. It must not unwind.
    ///
    /// # Safety
    ///
    /// `words` must hold arguments of the type that this was added with, and have room for its
    /// results, and `embedder` must own the instance that it was added to.
    unsafe fn call(&self, embedder: &mut E, words: *mut u64) -> bool;
}

#[repr(C)]
pub(crate) struct Installed<F> {
    pub callback: Callback,
    pub position: usize,
    pub function: F,
}

pub(crate) unsafe extern "C" fn run<E: Embedder, F: HostFunction<E>>(
    header: *mut Header,
    words: *mut u64,
    callback: *const Callback,
) -> bool {
    // SAFETY: `add_function` put this function into a record of this type, and compiled code has
    // checked the record's function type.
    unsafe {
        let function = &(*callback.cast::<Installed<F>>()).function;
        run_host_code(header, |embedder| function.call(embedder, words))
    }
}

pub(crate) unsafe extern "C" fn import<E: Embedder>(
    header: *mut Header,
    words: *mut u64,
    index: usize,
) -> bool {
    // SAFETY: compiled code passes its own header, and as many words as the type needs, all set.
    unsafe {
        let module = RuntimeState::of(header).module;
        let ty = &module.types[module.imports[index].ty];
        let len = ValType::words(&ty.params).max(ValType::words(&ty.results));
        let words = std::slice::from_raw_parts_mut(words, len);
        run_host_code(header, |embedder: &mut E| embedder.import(index, words))
    }
}

/// Runs the embedder's code on top of the guest's frames, where no deadline interrupts it. Says
/// whether the guest may go on, and otherwise leaves the reason in the header.
///
/// # Safety
///
/// The instance with this header must be the one that is running, for an embedder of this type.
#[inline(always)]
pub(crate) unsafe fn run_host_code<E>(
    header: *mut Header,
    host: impl FnOnce(&mut E) -> bool,
) -> bool {
    let call = thread::current();
    // SAFETY: the running call has lent its embedder, and does not use it meanwhile.
    unsafe {
        let deadline = (*call).deadline;
        call::pause(header, deadline);
        let go_on = host(&mut *(*call).embedder.cast());
        // The host may have run other calls on this thread, even ones that have not ended.
        thread::set_running(call);
        if !go_on {
            (*header).trap = Trap::Host;
            return false;
        }
        call::resume(header, (*call).stack_limit, deadline)
    }
}
