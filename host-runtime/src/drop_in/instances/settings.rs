//! What a program can choose about its patched crates, and how it hears of their faults.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasmify_mpk::__private::without_fork;

use crate::Error;
use crate::poison::lock;

type Hook = Arc<dyn Fn(&Failure<'_>) + Send + Sync>;

/// The settings for all crates, which have no name, and those for single ones.
static APPLIED: Mutex<Vec<(Option<String>, Settings)>> = Mutex::new(Vec::new());
static GENERATION: AtomicU64 = AtomicU64::new(0);
static HOOK: Mutex<Option<Hook>> = Mutex::new(None);

/// Limits for patched crates. What is not set here is as `wasmify.toml` has it.
///
/// ```
/// # use {std::time::Duration, wasmify_runtime::drop_in::Settings};
/// Settings::new().memory(64 << 20).deadline(Duration::from_secs(1)).apply_to("zstd-sys");
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "nothing changes until `apply` or `apply_to`"]
pub struct Settings {
    pub(super) memory: Option<usize>,
    pub(super) deadline: Option<Duration>,
    pub(super) instances: Option<usize>,
    pub(super) reuse: Option<bool>,
    pub(super) folders: Option<&'static [&'static str]>,
}

impl Settings {
    /// Settings that change nothing.
    pub const fn new() -> Self {
        Self { memory: None, deadline: None, instances: None, reuse: None, folders: None }
    }

    /// The most bytes that the library may use in one instance, besides the copies of the caller's
    /// buffers. The default is all that a guest can have, nearly 4 GiB.
    pub const fn memory(self, bytes: usize) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// The longest that one call may take. The default is no limit.
    pub const fn deadline(self, per_call: Duration) -> Self {
        Self { deadline: Some(per_call), ..self }
    }

    /// The most instances that one crate's handles hold at a time, parked ones included. The
    /// default is no limit.
    pub const fn instances(self, most: usize) -> Self {
        Self { instances: Some(most), ..self }
    }

    /// Whether an instance is used again without being wiped. That is faster, but a library that
    /// one input has corrupted can then read and change the data of later calls. The default is no.
    pub const fn reuse(self, reuse: bool) -> Self {
        Self { reuse: Some(reuse), ..self }
    }

    /// The folders in which a library that opens files may use any, besides those that its caller
    /// names. A relative path starts at the working directory. The default is none.
    pub const fn folders(self, paths: &'static [&'static str]) -> Self {
        Self { folders: Some(paths), ..self }
    }

    /// Makes these the settings of every patched crate, for the instances that start from now on.
    pub fn apply(self) {
        self.store(None);
    }

    /// The same for one crate, such as `libz-sys`. These go before those of [`apply`](Self::apply).
    pub fn apply_to(self, krate: &str) {
        self.store(Some(krate.replace('_', "-")));
    }

    fn store(self, krate: Option<String>) {
        without_fork(|| {
            let mut applied = lock(&APPLIED);
            applied.retain(|(other, _)| *other != krate);
            applied.push((krate, self));
            GENERATION.fetch_add(1, Ordering::Release);
        });
    }

    /// These settings, with those that the program has applied taking precedence.
    pub(super) fn in_force(self, krate: &str) -> Self {
        let applied = lock(&APPLIED);
        let layers = [None, Some(krate.replace('_', "-"))].into_iter();
        let layers = layers.filter_map(|name| applied.iter().find(|(other, _)| *other == name));
        layers.fold(self, |under, (_, over)| Self {
            memory: over.memory.or(under.memory),
            deadline: over.deadline.or(under.deadline),
            instances: over.instances.or(under.instances),
            reuse: over.reuse.or(under.reuse),
            folders: over.folders.or(under.folders),
        })
    }
}

/// A number that changes whenever the program applies settings.
#[inline]
pub(super) fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

/// A call that the sandbox has ended or refused. Its caller sees only an error code of the
/// library's.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure<'a> {
    /// The patched crate.
    pub krate: &'static str,
    /// The C function.
    pub function: &'static str,
    /// A fault with its backtrace, a limit, or no instance to be had.
    pub error: &'a Error,
}

impl fmt::Display for Failure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}: ", self.function, self.krate)?;
        fmt::Display::fmt(self.error, f)
    }
}

/// Has `hook` called for each [`Failure`] of any patched crate, in place of an earlier hook. It runs
/// on the calling thread, before the C function returns. Its panic is caught. Without a hook, the
/// first call that runs into each limit is reported on standard error.
///
/// ```
/// wasmify_runtime::drop_in::on_failure(|failure| eprintln!("{failure:#}"));
/// ```
pub fn on_failure(hook: impl Fn(&Failure<'_>) + Send + Sync + 'static) {
    drop(without_fork(|| lock(&HOOK).replace(Arc::new(hook))));
}

/// Calls the program's hook, and says whether it has one.
pub(crate) fn report(failure: &Failure<'_>) -> bool {
    let hook = without_fork(|| lock(&HOOK).clone());
    // A panic has been printed, and cannot pass through a C function.
    hook.map(|hook| drop(catch_unwind(AssertUnwindSafe(|| hook(failure))))).is_some()
}
