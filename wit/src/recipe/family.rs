//! What a recipe says about a family of handles, and about the files that one opens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Expression;

/// A type of object that shares an instance with its relatives.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Member {
    /// What sort of object it is.
    pub is: Nature,
    /// The functions that free one.
    pub free: Vec<String>,
    /// Freeing one frees all that have been made from it.
    pub frees_all: bool,
    /// For a struct of the caller's: a pointer in it that only the library uses.
    pub state: Option<String>,
    /// For a struct of the library's: the larger structs that start with it, each with its condition.
    pub types: BTreeMap<String, Expression>,
    /// The function of the recipe's own that turns one into bytes.
    pub save: Option<String>,
    /// The function of the recipe's own that makes a copy from those bytes.
    pub load: Option<String>,
}

/// What sort of object a member is.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Nature {
    /// It holds its user's data, and stays in its family.
    #[default]
    Fixed,
    /// The same for one whose fields the caller reads.
    Struct,
    /// A struct that only callbacks are given, and that they change.
    Record,
    /// It is nothing but its constructor and its settings, and may be in many families at once.
    Shared,
    /// The same for one that has work in progress, and is in one family at a time.
    Moving,
    /// It is a variable of the library's, or what a plugin gives.
    Constant,
}

/// What the caller gets for a variable of the library's.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variable {
    /// A copy of its first value.
    Copy,
    /// A pointer to the function that frees the buffers which the caller is given.
    Free,
}

/// Other crates whose C goes into the same guest.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Plugins {
    /// The start of the name of each function that such a crate declares.
    pub prefix: String,
    /// The `constant` type that those give.
    pub give: String,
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
    /// For a result: as long as the process.
    Forever,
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
