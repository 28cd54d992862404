//! What every generator returns.

/// A generated file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative to the root of its crate.
    pub path: String,
    /// All that it holds.
    pub text: String,
}
