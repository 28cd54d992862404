//! The `build` table of a recipe: how to compile the library.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Build {
    /// Cargo features that the crate needs in a sandbox, whatever else the user asks for.
    pub features: Vec<String>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further compiler flags. They come last, so they win over the build script's.
    pub flags: Vec<String>,
    /// Map SSE intrinsics onto wasm SIMD, and add these defines, if SIMDe is installed.
    pub sse: Option<Vec<String>>,
    pub edits: Vec<Edit>,
    /// The size of the C stack inside the guest's memory, in bytes.
    pub stack: Option<u32>,
    /// `false` for a library that wasm-opt makes no faster.
    pub wasm_opt: Option<bool>,
    /// Headers to bind, for a plain folder or a crate that declares nothing itself.
    pub headers: Vec<String>,
    /// The C and C++ files of a plain folder.
    pub sources: Vec<String>,
    /// Folders to search for headers.
    pub include: Vec<String>,
}

/// A change that the compiler sees in a source file. The file itself stays as it is.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Relative to the crate's root.
    pub file: String,
    /// Text that occurs exactly once in the file.
    pub find: String,
    pub replace: String,
}
