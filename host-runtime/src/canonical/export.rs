//! Calls from the host to the guest.

use super::{Layout, Lift, Lifter, Lowerer, World};
use crate::entry::as_one_call;
use crate::module::own_export;
use crate::{Context, ErrorKind, Result};

/// A function of the guest's. Positions are in the module's list of exports.
#[derive(Clone, Copy)]
pub struct Export {
    /// The function itself.
    pub index: u32,
    /// The function that frees its result.
    pub post_return: Option<u32>,
    /// The layout of its parameters, as one tuple.
    pub params: Layout,
}

/// Calls a function with the parameters that `write` gives.
#[inline]
pub fn call<R: Lift>(
    cx: &mut Context,
    export: Export,
    write: impl FnOnce(&mut Lowerer<'_>) -> Result<()>,
) -> Result<R> {
    cx.state().alive()?;
    // The guest's allocator runs once for each list, and those calls share the function's deadline.
    let result = match cx.state().limits.deadline {
        None => run(cx, export, write),
        Some(_) => as_one_call(cx.machine_mut(), |cx| run(Context::new_mut(cx), export, write)),
    };
    let state = cx.state_mut();
    if let Some(world) = state.extensions.get_mut::<World>().filter(|it| !it.postponed.is_empty()) {
        world.postponed.drain(..).for_each(|release| state.releases.push(release));
    }
    result
}

#[inline]
fn run<R: Lift>(
    cx: &mut Context,
    export: Export,
    write: impl FnOnce(&mut Lowerer<'_>) -> Result<()>,
) -> Result<R> {
    let mut to = Lowerer::new(cx);
    let count = match export.params.spills_as_params() {
        true => to.spill(export.params, write).map(|()| 1)?,
        false => write(&mut to).map(|()| export.params.flat as usize)?,
    };
    let handles = to.commit();
    let returned = to.cx.machine_mut().call(own_export(export.index), &to.numbers[..count]);
    drop(to);
    let returned = [returned?];

    let spilled = R::LAYOUT.spills_as_result().then_some(R::LAYOUT);
    let mut adopted = false;
    let result = Lifter::new(cx, &returned, spilled).and_then(|mut from| {
        let result = from.get();
        adopted = from.adopted;
        result
    });
    handles.into_iter().for_each(|id| World::of(cx.state_mut()).table.end_loan(id));
    if let Err(error) = &result
        && error.kind() == ErrorKind::Invalid
    {
        return Err(cx.state_mut().corrupt(format_args!("the guest gave a bad result: {error}")));
    }
    if let Some(index) = export.post_return.filter(|_| !adopted) {
        cx.machine_mut().call(own_export(index), &returned[..R::LAYOUT.flat.min(1) as usize])?;
    }
    result
}
