//! Calls from the guest to the host's own code.

use crate::abi::{Function, Header, Trap, ValType};
use crate::instance::words;
use crate::{Instance, call, thread};

/// The owner of an [`Instance`]. No method may unwind: that would abort the process.
///
/// # Safety
///
/// `instance` must always give the same one.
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
    /// results, and `embedder` must own the instance that it was added to. A call of that instance
    /// overwrites the words.
    unsafe fn call(&self, embedder: &mut E, words: *mut u64) -> bool;
}

#[repr(C)]
pub(crate) struct Installed<F> {
    pub record: Function,
    pub position: usize,
    pub function: F,
}

/// Runs the host function that an indirect call has just found.
pub(crate) unsafe extern "C" fn run<E: Embedder, F: HostFunction<E>>() -> bool {
    // SAFETY: guest code reaches this only while `callee` is a record that has it as its entry, and
    // `add_function` has put it into a record of this type. An indirect call finds that only if the
    // module has its function type, and the words have room for that.
    unsafe {
        let header = thread::running_header();
        let function = &(*(*header).callee.cast::<Installed<F>>()).function;
        run_host_code(header, |embedder| function.call(embedder, words(header)))
    }
}

/// Stands in for [`run`] until there has been an indirect call.
pub(crate) unsafe extern "C" fn run_nothing() -> bool {
    // SAFETY: only guest code calls this.
    unsafe { (*thread::running_header()).trap = Trap::NullCall };
    false
}

pub(crate) unsafe extern "C" fn import<E: Embedder>(index: u32) -> bool {
    /// More words than these are copied to the heap.
    const FEW: usize = 16;
    // SAFETY: only guest code calls this, and the words have room for each of its types.
    unsafe {
        let header = thread::running_header();
        let (module, words) = ((*header).module, words(header));
        let Some(import) = module.imports.get(index as usize) else {
            (*header).trap = Trap::NullCall;
            return false;
        };
        let ty = &module.types[import.ty];
        let len = ValType::words(&ty.params).max(ValType::words(&ty.results));
        // The import gets a copy, since it may call the guest.
        let (mut few, mut many) = ([0; FEW], vec![0; if len > FEW { len } else { 0 }]);
        let copy = few.get_mut(..len).unwrap_or(&mut many);
        copy.iter_mut().enumerate().for_each(|(at, word)| *word = words.add(at).read_volatile());
        let go_on = run_host_code(header, |it: &mut E| it.import(index as usize, copy));
        copy.iter().enumerate().for_each(|(at, word)| words.add(at).write_volatile(*word));
        go_on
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
        thread::set_running(thread::IDLE);
        let go_on = host(&mut *(*call).embedder.cast());
        thread::set_running(call);
        if !go_on {
            (*header).trap = Trap::Host;
            return false;
        }
        call::resume(header, (*call).stack_limit, deadline)
    }
}
