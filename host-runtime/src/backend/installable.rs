//! A callback's handler, whatever its type, for each back end that is there.

use crate::call::Handler;

#[cfg(feature = "cranelift")]
use super::cranelift::Installable as OnCranelift;
#[cfg(native)]
use super::native::Installable as OnNative;
#[cfg(not(feature = "cranelift"))]
use Send as OnCranelift;
#[cfg(not(native))]
use Sync as OnNative;

pub(crate) trait Installable: OnCranelift + OnNative + Send + Sync {}

impl<H: Handler> Installable for H {}
