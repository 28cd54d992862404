//! The back ends that can run a module, and the targets that have native code.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Deserialize, Serialize, PartialEq, Eq, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Cranelift,
    Native,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where native code runs, as `cfg` keys with their values. The runtime's build script agrees.
pub const NATIVE_TARGET: [(&str, &str); 3] =
    [("target_arch", "x86_64"), ("target_os", "linux"), ("target_pointer_width", "64")];

/// The key of a manifest's `target` table for all other targets.
pub fn without_native_code() -> String {
    let conditions = NATIVE_TARGET.map(|(key, value)| format!("{key} = {value:?}"));
    format!("cfg(not(all({})))", conditions.join(", "))
}
