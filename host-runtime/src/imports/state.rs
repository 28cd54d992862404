//! What WASI keeps for an instance.

use std::sync::Arc;
use std::time::Instant;

use super::descriptors::{Descriptors, Granted};

/// The most standard error that is kept.
const STDERR_SIZE: usize = 16 << 10;

pub(crate) struct Wasi {
    stderr: Vec<u8>,
    /// The monotonic clock counts from here. At build time it stands at 0.
    pub(super) started: Option<Instant>,
    pub(super) saw_the_world: bool,
    pub(super) drew_entropy: bool,
    pub(super) granted: Arc<Granted>,
    pub(super) descriptors: Descriptors,
}

impl Wasi {
    pub fn new(granted: Arc<Granted>) -> Self {
        let (descriptors, started) = (Descriptors::new(&granted), Some(Instant::now()));
        let (saw_the_world, drew_entropy) = (false, false);
        Self { stderr: Vec::new(), started, saw_the_world, drew_entropy, granted, descriptors }
    }

    /// Goes on from a snapshot: with its clock, and with its open files unless the grants differ.
    pub fn resume(&mut self, snapshot: &Self) {
        self.started = snapshot.started;
        if Arc::ptr_eq(&self.granted, &snapshot.granted) {
            self.descriptors.clone_from(&snapshot.descriptors);
        }
    }

    pub fn drew_entropy(&self) -> bool {
        self.drew_entropy
    }

    /// For running constructors at build time.
    pub fn frozen() -> Self {
        Self { started: None, ..Self::new(Arc::default()) }
    }

    pub fn granted(&self) -> Arc<Granted> {
        self.granted.clone()
    }

    /// Whether the guest has read the time of day, drawn entropy or looked for a grant.
    pub fn saw_the_world(&self) -> bool {
        self.saw_the_world
    }

    pub fn stderr(&self) -> &[u8] {
        tail(&self.stderr)
    }

    pub(super) fn write_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend_from_slice(tail(bytes));
        if self.stderr.len() > 2 * STDERR_SIZE {
            self.stderr.drain(..self.stderr.len() - STDERR_SIZE);
        }
    }
}

fn tail(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(STDERR_SIZE)..]
}
