//! The table `[policy]`: what `wasmify check` lets into the program.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    pub unsandboxed_c: Rule,
    /// The crates whose C may run outside a sandbox all the same.
    pub allow: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    #[default]
    Allow,
    Deny,
}
