//! A callback's handler, whatever its type, for each back end that is there.

use std::sync::Arc;

#[cfg(cranelift)]
use super::cranelift::Installable as OnCranelift;
#[cfg(native)]
use super::native::Installable as OnNative;
#[cfg(not(cranelift))]
use Send as OnCranelift;
#[cfg(not(native))]
use Sync as OnNative;

use super::Handler;
use crate::Result;
use crate::instance::Machine;

pub(crate) trait Installable: OnCranelift + OnNative + Send + Sync {}

impl<H: Handler> Installable for H {}

/// Adds a function to the machine's table that runs `handler`, and returns its index.
pub(crate) fn add_callback(
    machine: &mut dyn Machine,
    handler: Arc<dyn Installable>,
) -> Result<u32> {
    machine.add_callback(&[
        &(handler.clone() as Arc<dyn OnCranelift>),
        &(handler as Arc<dyn OnNative>),
    ])
}
