//! A result that leaves its sandbox without a copy.

use std::fmt;
use std::ops::{Deref, Range};

use super::RawSandbox;
use crate::access::locate;
use crate::{Buffer, Result};

/// Bytes in a sandbox that never runs again, from [`Sandbox::freeze`](crate::Sandbox::freeze).
///
/// It is `Send + Sync + 'static`, as `Bytes::from_owner` needs. It owns the sandbox, so a pool
/// gets its slot back only when this is dropped.
pub struct Frozen {
    /// `None` only while this is dropped.
    raw: Option<RawSandbox>,
    range: Range<usize>,
}

impl Frozen {
    pub(crate) fn new(raw: RawSandbox, buffer: &Buffer) -> Result<Self> {
        let (memory, state) = raw.instance.context().machine().memory();
        state.alive()?;
        let range = locate(buffer.into(), state, memory.len())?;
        Ok(Self { raw: Some(raw), range })
    }
}

impl Deref for Frozen {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let Some(raw) = &self.raw else { return &[] };
        &raw.instance.context().machine().memory().0[self.range.clone()]
    }
}

impl AsRef<[u8]> for Frozen {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[cfg(feature = "tokio")]
impl Drop for Frozen {
    fn drop(&mut self) {
        self.raw.take().into_iter().for_each(RawSandbox::drop_without_blocking);
    }
}

impl fmt::Debug for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frozen").field("len", &self.len()).finish()
    }
}
