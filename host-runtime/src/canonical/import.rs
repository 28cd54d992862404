//! Calls from the guest to the host.

use super::{Hosts, Layout, Lifter, Lower, Lowerer, World};
use crate::entry::call_host;
use crate::{Context, Error, ErrorKind, Fault, FaultKind, Result};

/// Reads the parameters with `read`, calls `body`, and hands its result to the guest.
#[inline]
pub fn serve<A, R: Lower>(
    cx: &mut Context,
    args: &[u64],
    params: Layout,
    read: impl FnOnce(&mut Lifter<'_>) -> Result<A>,
    body: impl FnOnce(&mut Hosts, A) -> Result<R>,
) -> Result<u64> {
    run_import(cx, |cx| {
        // The allocator must not call an import. Each level of that recursion would keep a result
        // on the host, and no limit counts those.
        if World::of(cx.state_mut()).lowering_result {
            return Err(called_by_allocator());
        }
        let spilled = params.spills_as_params().then_some(params);
        let count = if spilled.is_some() { 1 } else { params.flat as usize };
        if args.len() != count + usize::from(R::LAYOUT.spills_as_result()) {
            return Err(wrong_count());
        }
        let params = read(&mut Lifter::new(cx, args, spilled)?)?;
        let result = match body(Hosts::of(cx), params) {
            Ok(result) => result,
            Err(error) => return Ok(Err(error)),
        };
        World::of(cx.state_mut()).lowering_result = true;
        let mut to = Lowerer::new(cx);
        let written = match args.get(count) {
            Some(address) => to.fill(*address, 1, R::LAYOUT, |to| to.put(&result)),
            None => to.put(&result),
        };
        World::of(to.cx.state_mut()).lowering_result = false;
        written?;
        to.commit();
        Ok(Ok(to.numbers[0]))
    })
}

/// Runs an import without unwinding. An outer error means that the guest has made a bad call, and
/// becomes a fault. An inner error is the host's, and ends the guest's call unchanged.
#[inline]
pub(super) fn run_import(
    cx: &mut Context,
    import: impl FnOnce(&mut Context) -> Result<Result<u64>>,
) -> Result<u64> {
    call_host(cx.machine_mut(), |machine| {
        import(Context::new_mut(machine)).map_err(as_guest_fault)?
    })
}

/// The one argument of an import that manages resources.
pub(super) fn handle_of(args: &[u64]) -> Result<u32> {
    match *args {
        [handle] => Ok(handle as u32),
        _ => Err(wrong_count()),
    }
}

#[cold]
fn as_guest_fault(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Invalid => {
            Fault::new(FaultKind::Corrupt, format_args!("the guest made a bad call: {error}"))
                .into()
        }
        ErrorKind::Limit => Fault::new(FaultKind::MemoryLimit, error).into(),
        _ => error,
    }
}

#[cold]
fn called_by_allocator() -> Error {
    let message = "the guest's allocator called an import while it made room for another's result";
    Fault::new(FaultKind::BadCall, message).into()
}

#[cold]
fn wrong_count() -> Error {
    Error::invalid("an import has the wrong number of arguments")
}
