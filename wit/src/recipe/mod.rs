//! Recipes: what is known about a C library that its declarations do not say.

mod build;

pub use build::{Build, Edit, Speed};

#[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    pub build: Build,
}
