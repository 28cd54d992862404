//! Environment variables.

use super::errno::WasiResult;
use super::{Wasi, pointer};
use crate::Context;

pub(super) fn sizes(cx: &mut Context, count: u64, size: u64) -> WasiResult {
    let wasi = Wasi::of(cx.state_mut());
    // The C library asks only once, so an answer from build time would hide the grants.
    wasi.observed_host = true;
    let variables = &wasi.granted.environment;
    let bytes = variables.iter().map(|variable| variable.len() + 1).sum();
    for (out, value) in [(count, variables.len()), (size, bytes)] {
        cx.set(pointer(out), value)?;
    }
    Ok(())
}

pub(super) fn copy(cx: &mut Context, list: u64, text: u64) -> WasiResult {
    let mut text = pointer::<u8>(text);
    let variables = Wasi::of(cx.state_mut()).granted.environment.clone();
    for (index, mut variable) in variables.into_iter().enumerate() {
        variable.push(0);
        cx.view_mut(text.span(variable.len()))?.copy_from_slice(&variable);
        cx.set(pointer(list).at(index), text)?;
        text = text.at(variable.len());
    }
    Ok(())
}
