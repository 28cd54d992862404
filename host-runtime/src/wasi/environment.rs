//! Environment variables.

use super::errno::WasiResult;
use super::{Wasi, length, pointer};
use crate::{Context, Result};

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

/// The import through which sandboxed Rust reads a variable. It takes the name and a place for the
/// value, and gives the value's length, or -1. A value that does not fit is not written.
pub(crate) fn variable(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let wasi = Wasi::of(cx.state_mut());
    wasi.observed_host = true;
    let (granted, &[name, len, into, room]) = (wasi.granted.variables, args) else {
        return Ok(u64::MAX);
    };
    let name = cx.view_at(name, length(len)).unwrap_or_default();
    let value = granted.iter().find(|it| it.as_bytes() == name).and_then(std::env::var_os);
    let Some(value) = value.as_ref().map(|it| it.as_encoded_bytes()) else { return Ok(u64::MAX) };
    if value.len() <= length(room) {
        let Ok(place) = cx.view_at_mut(into, value.len()) else { return Ok(u64::MAX) };
        place.copy_from_slice(value);
    }
    Ok(value.len() as u64)
}
