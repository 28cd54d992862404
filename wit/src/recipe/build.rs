//! The `build` table of a recipe: how to compile the library.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How the library is compiled.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Build {
    /// Cargo features that the crate needs in a sandbox, whatever else the user asks for.
    pub features: Vec<String>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further compiler flags. They come last, so they win over the build script's.
    pub flags: Vec<String>,
    /// Variables for the build script, which inherits almost none.
    pub env: BTreeMap<String, String>,
    /// Edits that the library needs. One that does not match fails the build.
    pub edits: Vec<Edit>,
    /// Map SSE and NEON intrinsics onto wasm SIMD, and add these defines, if SIMDe is installed.
    pub intrinsics: Option<Vec<String>>,
    /// Left out with `tune = false`.
    pub speed: Option<Speed>,
    /// `false` gives the plain build: no SIMD, `intrinsics` or `speed`, and libc's own `memcpy`.
    pub tune: Option<bool>,
    /// The size of the C stack inside the guest's memory, in bytes.
    pub stack: Option<u32>,
    /// It has no effect. Stored recipes may have it.
    pub wasm_opt: Option<bool>,
    /// Headers to bind, for a plain folder or a crate that declares nothing itself.
    pub headers: Vec<String>,
    /// The C and C++ files of a plain folder.
    pub sources: Vec<String>,
    /// Folders to search for headers.
    pub include: Vec<String>,
    /// The arguments for a plain folder's CMake or `configure`. A record's digest of a recipe that
    /// has none must stay as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// In sandboxed Rust, this dependency's thread-locals have one value for all calling threads.
    #[serde(rename = "shared-thread-locals", skip_serializing_if = "std::ops::Not::not")]
    pub shared_thread_locals: bool,
}

/// Settings that only make the library faster. They apply together or, when an edit does not
/// match this version of the source, not at all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Speed {
    /// As [`Build::defines`].
    pub defines: Vec<String>,
    /// As [`Build::flags`].
    pub flags: Vec<String>,
    /// As [`Build::edits`].
    pub edits: Vec<Edit>,
}

impl Build {
    /// Whether settings for speed apply.
    pub fn tuned(&self) -> bool {
        self.tune != Some(false)
    }

    /// `user`'s settings on top of these: lists grow, and everything else is replaced.
    pub fn overlay(mut self, user: Build) -> Build {
        self.features.extend(user.features);
        self.defines.extend(user.defines);
        self.flags.extend(user.flags);
        self.env.extend(user.env);
        self.edits.extend(user.edits);
        self.headers.extend(user.headers);
        self.sources.extend(user.sources);
        self.include.extend(user.include);
        self.options.extend(user.options);
        Build {
            intrinsics: user.intrinsics.or(self.intrinsics),
            speed: user.speed.or(self.speed),
            tune: user.tune.or(self.tune),
            stack: user.stack.or(self.stack),
            wasm_opt: user.wasm_opt.or(self.wasm_opt),
            shared_thread_locals: user.shared_thread_locals || self.shared_thread_locals,
            ..self
        }
    }
}

/// A change that the compiler sees in a source file. The file itself stays as it is.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// Relative to the crate's root.
    pub file: String,
    /// Text that occurs exactly once in the file.
    pub find: String,
    /// What takes the place of the text that is found.
    pub replace: String,
    /// The edit is left out for a version of the source that it does not match.
    #[serde(default)]
    pub optional: bool,
}
