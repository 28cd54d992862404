//! The `drop-in` table of a recipe: entries that give shims, and no methods.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Build, Edit, Expression, Function, Handle, Member, Object, Status, Struct};

/// What only shims need to know.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct DropIn {
    /// Features that only choose how the native library is found or built.
    pub without: Vec<String>,
    /// What a patched crate's library is compiled with, on top of [`Recipe::build`](super::Recipe::build).
    pub build: Build,
    /// The handles that belong together, by the names of the types that they point to.
    pub family: BTreeMap<String, Member>,
    /// What the callbacks of a family make, by the names of the types.
    pub objects: BTreeMap<String, Object>,
    /// The crate to move to, if this one bundles a library that is older than a system's.
    pub superseded: Option<Superseded>,
    /// For each wrapper, the edits without which it does not compile beside Wasmtime.
    pub wrappers: BTreeMap<String, Vec<Edit>>,
    /// These add to [`Recipe::statuses`](super::Recipe::statuses).
    pub statuses: BTreeMap<String, Status>,
    /// These add to [`Recipe::handles`](super::Recipe::handles).
    pub handles: BTreeMap<String, Handle>,
    /// These add to [`Recipe::structs`](super::Recipe::structs).
    pub structs: BTreeMap<String, Struct>,
    /// Each adds to the entry of its name in [`Recipe::functions`](super::Recipe::functions).
    pub functions: BTreeMap<String, Function>,
}

/// Why a crate's users are better off with another.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Superseded {
    /// The other crate.
    pub by: String,
    /// What the bundled library lacks.
    pub because: String,
}

/// The outcomes for a prefix of a function's input that more input would not change.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a condition, or a table with `when` and `is`")]
pub enum Enough {
    /// The condition.
    Always(Expression),
    /// The same for only some calls.
    Sometimes {
        /// The arguments for which a prefix can be enough.
        when: Expression,
        /// The condition.
        is: Expression,
    },
}

/// A step that can be given its input a piece at a time.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pieces {
    /// The arguments for which that is so.
    pub when: Option<Expression>,
    /// The results after which the library wants more.
    #[serde(rename = "while")]
    pub wants_more: Expression,
}

/// A function that does nothing but add its input to a buffer that the caller is to free.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Appends {
    /// The pointer to the struct that describes the buffer.
    pub to: Expression,
    /// The struct's name.
    #[serde(rename = "type")]
    pub ty: String,
    /// The field that points to the bytes.
    pub ptr: String,
    /// The field with the bytes in use.
    pub len: String,
    /// The field with the bytes allocated.
    pub capacity: Option<String>,
}

impl DropIn {
    pub(super) fn overlay(&mut self, user: DropIn) {
        self.without.extend(user.without);
        self.build = std::mem::take(&mut self.build).overlay(user.build);
        self.family.extend(user.family);
        self.objects.extend(user.objects);
        self.superseded = user.superseded.or(self.superseded.take());
        self.wrappers.extend(user.wrappers);
        self.statuses.extend(user.statuses);
        self.handles.extend(user.handles);
        self.structs.extend(user.structs);
        self.functions.extend(user.functions);
    }
}
