//! A guest's reports of its panics.
//!
//! Sandboxed Rust unwinds. It reports a panic when that starts, while there is still a backtrace,
//! and again if it has caught the panic at the end of the call. Other guests stop at a panic.

use crate::fault::printable;
use crate::instance::{Extension, Import, ImportFn};
use crate::{Context, Fault, FaultKind, Result, wasi};

#[derive(Default)]
struct Panics {
    started: Option<Fault>,
    unwound: Option<Unwound>,
}

impl Extension for Panics {}

/// A panic that has ended a call, and has left the instance usable.
pub(crate) struct Unwound {
    pub fault: Fault,
    /// Whether the guest says that it came from a closure of the host's.
    pub is_hosts: bool,
}

pub(crate) fn find(name: &str) -> Option<Import> {
    let run: ImportFn = match name {
        "started" => started,
        "unwound" => unwound,
        _ => return None,
    };
    Some(Import { description: "report a panic", run })
}

/// The import that ends the instance.
pub(crate) fn fatal(cx: &mut Context, args: &[u64]) -> Result<u64> {
    Err(with_backtrace(cx, args).into())
}

pub(crate) fn take_unwound(cx: &mut Context) -> Option<Unwound> {
    cx.state_mut().extensions.get_mut::<Panics>()?.unwound.take()
}

fn started(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let names = cx.machine_mut().backtrace();
    let fault = described(cx, args).at(names.iter().map(String::as_str));
    cx.state_mut().extensions.get_or_default::<Panics>().started = Some(fault);
    Ok(0)
}

fn unwound(cx: &mut Context, args: &[u64]) -> Result<u64> {
    let (fault, is_hosts) =
        (with_backtrace(cx, &args[..args.len().min(2)]), args.get(2) == Some(&1));
    cx.state_mut().extensions.get_or_default::<Panics>().unwound =
        Some(Unwound { fault, is_hosts });
    Ok(0)
}

/// The fault for a message, with the backtrace from its start if it is that of the last panic.
fn with_backtrace(cx: &mut Context, args: &[u64]) -> Fault {
    let fault = described(cx, args);
    let started = cx.state_mut().extensions.get_mut::<Panics>().and_then(|it| it.started.take());
    started.filter(|it| it.message() == fault.message()).unwrap_or(fault)
}

fn described(cx: &Context, args: &[u64]) -> Fault {
    let text = match *args {
        [text, len] => cx.view_at(text, wasi::length(len)).ok(),
        _ => None,
    };
    let message = format!("the guest panicked: {}", printable(text.unwrap_or_default()));
    Fault::new(FaultKind::Panic, message)
}
