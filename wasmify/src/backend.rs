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

impl Backend {
    /// The runtime's feature for this back end. Code that is precompiled on any machine but x86-64
    /// Linux may not fit, so it needs the compiler beside it.
    pub fn feature(self) -> &'static str {
        match self {
            Backend::Native => "native",
            Backend::Cranelift if RUNS_NATIVE_CODE => "cranelift",
            Backend::Cranelift => "compiler",
        }
    }
}

/// Whether this machine is of the [`NATIVE_TARGET`].
pub const RUNS_NATIVE_CODE: bool = cfg!(all(target_arch = "x86_64", target_os = "linux"));

pub fn has_native_code(triple: &str) -> bool {
    cfg_expr::targets::get_builtin_target_by_triple(triple).is_some_and(|it| {
        let os = it.os.as_ref().map_or("", |os| os.as_str());
        NATIVE_TARGET.map(|it| it.1) == [it.arch.as_str(), os, &it.pointer_width.to_string()]
    })
}

/// Where native code runs, as `cfg` keys with their values. The runtime's build script agrees.
pub const NATIVE_TARGET: [(&str, &str); 3] =
    [("target_arch", "x86_64"), ("target_os", "linux"), ("target_pointer_width", "64")];

/// The key of a manifest's `target` table for all other targets.
pub fn without_native_code() -> String {
    let conditions = NATIVE_TARGET.map(|(key, value)| format!("{key} = {value:?}"));
    format!("cfg(not(all({})))", conditions.join(", "))
}
