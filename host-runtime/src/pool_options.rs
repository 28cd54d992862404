//! How a pool keeps its slots.

use std::fmt::Display;
use std::time::Duration;

use crate::{Error, Result};

/// Whether a pool stripes its slots with memory protection keys, which fits up to 13 times as many
/// into the same address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mpk {
    /// Each slot has a guard region of its own.
    #[default]
    Off,
    /// Stripes where they work, and guard regions elsewhere.
    Auto,
    /// Stripes, or an error that says why there are none.
    Required,
}

/// The options of a [`Pool`](crate::Pool). A plain number converts to them, as the capacity.
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolOptions {
    pub(crate) capacity: usize,
    pub(crate) heap: usize,
    pub(crate) keep_resident: usize,
    pub(crate) idle: Duration,
    pub(crate) mpk: Mpk,
    pub(crate) share_entropy: bool,
    /// The program may close descriptors that it has not opened, as a patched one may.
    pub(crate) may_lose_descriptors: bool,
}

impl PoolOptions {
    /// For at most `capacity` instances at a time. Slots are made as they are needed.
    pub const fn new(capacity: usize) -> Self {
        Self {
            capacity,
            heap: 0,
            keep_resident: 2 << 20,
            idle: Duration::from_secs(10),
            mpk: Mpk::Off,
            share_entropy: false,
            may_lose_descriptors: false,
        }
    }

    /// Gives the snapshot a free heap of this many bytes. An instance that needs no more never
    /// grows, which saves system calls. The heap counts against the memory limit, but its pages
    /// cost nothing until they are written.
    pub fn heap(self, bytes: usize) -> Self {
        Self { heap: bytes, ..self }
    }

    /// How many bytes of written pages a slot keeps, wiped, to spare its next tenant their page
    /// faults. The default is 2 MiB.
    pub fn keep_resident(self, bytes: usize) -> Self {
        Self { keep_resident: bytes, ..self }
    }

    /// The memory of a slot that has not been used for this long goes back to the system, within
    /// as long again. The default is 10 seconds.
    pub fn idle(self, period: Duration) -> Self {
        Self { idle: period.max(Duration::from_millis(1)), ..self }
    }

    /// The default is [`Mpk::Off`].
    pub fn mpk(self, mpk: Mpk) -> Self {
        Self { mpk, ..self }
    }

    /// Allows a snapshot of a library that has drawn random bytes, such as the seed of a hash
    /// table. Every instance then knows those bytes, and repeats any generator that they seeded.
    pub fn share_entropy(self) -> Self {
        Self { share_entropy: true, ..self }
    }
}

impl From<usize> for PoolOptions {
    fn from(capacity: usize) -> Self {
        Self::new(capacity)
    }
}

impl Mpk {
    /// The stripes that a pool uses, given how to get them.
    pub(crate) fn choose<T, E: Display>(
        self,
        stripes: impl FnOnce() -> Result<T, E>,
    ) -> Result<Option<T>> {
        if self == Self::Off {
            return Ok(None);
        }
        match stripes() {
            Ok(stripes) => Ok(Some(stripes)),
            Err(why) if self == Self::Required => Err(Error::setup(format_args!(
                "stripes are required, and {why}; `Mpk::Auto` falls back to guard regions"
            ))),
            Err(why) => {
                tracing::info!(%why, "the pool has guard regions in place of stripes");
                Ok(None)
            }
        }
    }
}
