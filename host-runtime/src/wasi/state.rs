//! What WASI keeps for an instance.

use std::sync::{Arc, LazyLock};

use super::descriptors::{Descriptors, FileSystem, Granted};
use crate::instance::{Extension, State};

/// An instance without grants gets this only at its first WASI call, so starting it costs nothing.
#[derive(Clone)]
pub(crate) struct Wasi {
    /// Whether the guest has read the time of day, drawn entropy or looked for a grant. Its state
    /// then differs from run to run.
    pub observed_host: bool,
    pub drew_entropy: bool,
    pub(super) granted: Arc<Granted>,
    pub(super) descriptors: Descriptors,
    pub(super) file_system: Option<Arc<dyn FileSystem>>,
}

impl Extension for Wasi {}

impl Default for Wasi {
    fn default() -> Self {
        // All instances without grants share one value, because `resume` compares by address.
        static NOTHING: LazyLock<Arc<Granted>> = LazyLock::new(Arc::default);
        Self::new(NOTHING.clone())
    }
}

impl Wasi {
    fn new(granted: Arc<Granted>) -> Self {
        let descriptors = Descriptors::new(&granted);
        let file_system = granted.file_system.as_ref().map(|new| new());
        Self { observed_host: false, drew_entropy: false, granted, descriptors, file_system }
    }

    pub fn of(state: &mut State) -> &mut Self {
        state.extensions.get_or_default()
    }

    /// Gives a new instance its grants.
    pub fn grant(state: &mut State, granted: Option<Arc<Granted>>) {
        granted.into_iter().for_each(|granted| state.extensions.insert(Self::new(granted)));
    }

    /// The grants that an instance was given.
    pub fn granted(state: &State) -> Option<Arc<Granted>> {
        state.extensions.get::<Self>().map(|wasi| wasi.granted.clone())
    }

    /// Opens a snapshot's files in a new instance, unless that has other grants.
    pub fn resume(&mut self, snapshot: &Self) {
        if Arc::ptr_eq(&self.granted, &snapshot.granted) {
            self.descriptors.clone_from(&snapshot.descriptors);
        }
    }
}
