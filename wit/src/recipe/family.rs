//! What a recipe says about a family of handles, and about the files that one opens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Expression;

/// A type of handle that holds its user's data, and shares an instance with its relatives.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Member {
    /// The functions that free one.
    pub free: Vec<String>,
}

/// A struct that a callback makes, and that the library only passes to other callbacks.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Object {
    /// The field in which callbacks leave a string for the library to free.
    pub message: Option<String>,
    /// The function that allocates the library's copy of that string.
    pub allocate: Option<String>,
    /// The field that the library points to the object that this one was made from.
    pub parent: Option<String>,
}

/// When a callback frees the object that it is given.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Freed {
    /// It does not.
    #[default]
    Never,
    /// If it returns 0.
    OnSuccess,
    /// Whatever it returns.
    Always,
}

/// How long a context or a lent string lasts, unless its member is freed first.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lasts {
    /// Until the call returns.
    Call,
    /// Until a call that `expires` it.
    Expiry,
    /// Until the function's next call for the same thing.
    Replacement,
    /// As long as the member. A context also ends when the library calls its destructor.
    Member,
}

/// An argument that names a file.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Opens {
    /// The parameter.
    pub path: String,
    /// When the library may change the file.
    pub writes: Option<Expression>,
    /// When it may also make the file.
    pub creates: Option<Expression>,
    /// When all such calls with this path get one family.
    pub shares: Option<Expression>,
    /// When the path is only a name.
    pub no_file: Option<Expression>,
    /// The paths that are always only names.
    #[serde(default)]
    pub names: Vec<String>,
    /// The endings that turn the path into those of the files that belong to it.
    #[serde(default)]
    pub beside: Vec<String>,
    /// Those of them that even a reader writes to.
    #[serde(default)]
    pub always_written: Vec<String>,
    /// If the path may be a `file:` URI: the effects of its options, by `key=value`.
    #[serde(default)]
    pub options: BTreeMap<String, Vec<Effect>>,
    /// The parameters that count as options, by their keys.
    #[serde(default)]
    pub option_params: BTreeMap<String, String>,
}

/// What an option of a URI does.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The file is not changed.
    ReadOnly,
    /// The file is not made.
    Existing,
    /// The path is only a name.
    NoFile,
    /// All such calls with this path get one family.
    Shared,
}
