//! The `drop-in` table of a recipe: entries that give shims, and no methods.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Build, Edit, Expression, Function, Handle, Member, Object, Plugins, Status, Struct, Variable,
};

/// What only shims need to know.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct DropIn {
    /// Features that only choose how the native library is found or built.
    pub without: Vec<String>,
    /// What a patched crate's library is compiled with, on top of [`Recipe::build`](super::Recipe::build).
    pub build: Build,
    /// Compiler flags that give the bundled library the defaults of a system's copy, for a project that
    /// has not turned on the features of [`Recipe::build`](super::Recipe::build).
    #[serde(rename = "system-flags")]
    pub system_flags: Vec<String>,
    /// The handles that belong together, by the names of the types that they point to.
    pub family: BTreeMap<String, Member>,
    /// What the callbacks of a family make, by the names of the types.
    pub objects: BTreeMap<String, Object>,
    /// The variables that the caller can reach, by name. A name may end with `*`.
    pub variables: BTreeMap<String, Variable>,
    /// The other crates that go into the same guest.
    pub plugins: Option<Plugins>,
    /// The library's callbacks may unwind, and callers expect its functions to do so for an error.
    pub unwinds: bool,
    /// What `wasmify patch` tells the user.
    pub notice: Option<String>,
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
    /// Adds an entry for each of these functions, which other crates define.
    pub fn declare_plugins<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        let Some(Plugins { give, .. }) = &self.plugins else { return };
        let entry = Function { declare: Some(format!("const {give} *()")), ..Function::default() };
        self.functions.extend(names.map(|name| (name.clone(), entry.clone())));
    }

    pub(super) fn overlay(&mut self, user: DropIn) {
        self.without.extend(user.without);
        self.system_flags.extend(user.system_flags);
        self.build = std::mem::take(&mut self.build).overlay(user.build);
        self.family.extend(user.family);
        self.objects.extend(user.objects);
        self.variables.extend(user.variables);
        self.plugins = user.plugins.or(self.plugins.take());
        self.unwinds |= user.unwinds;
        self.notice = user.notice.or(self.notice.take());
        self.superseded = user.superseded.or(self.superseded.take());
        self.wrappers.extend(user.wrappers);
        self.statuses.extend(user.statuses);
        self.handles.extend(user.handles);
        self.structs.extend(user.structs);
        self.functions.extend(user.functions);
    }
}
