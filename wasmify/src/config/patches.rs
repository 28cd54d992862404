//! The table `[patches]`: what a patched crate's instances start with.

use std::num::{NonZeroU32, NonZeroU64};

use serde::Deserialize;
use wasmify_wit::drop_in::Settings;

use crate::backend::Backend;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Patch {
    pub backend: Option<Backend>,
    memory_mib: Option<NonZeroU32>,
    deadline_ms: Option<NonZeroU64>,
    instances: Option<NonZeroU32>,
    reuse: Option<bool>,
    #[serde(default)]
    folders: Vec<String>,
}

impl Patch {
    pub fn settings(&self) -> Settings {
        Settings {
            memory: self.memory_mib.map(|mib| mib.get().saturating_mul(1 << 20)),
            deadline_ms: self.deadline_ms.map(NonZeroU64::get),
            instances: self.instances.map(NonZeroU32::get),
            reuse: self.reuse,
            folders: self.folders.clone(),
        }
    }
}
