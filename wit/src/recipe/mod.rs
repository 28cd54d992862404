//! Recipes: what is known about a C library that its declarations do not say.
//!
//! This folder is only the TOML syntax, for which `docs/recipes.md` and `docs/shims.md` are the
//! reference. [`Contract::check`](crate::Contract::check) decides what a recipe means.
//!
//! An *entry* is a table that describes one function, handle, status or struct, and this file has
//! those. An *annotation* (`annotation.rs`) describes one parameter, result or field, and gives it
//! a *role*. `expression.rs` parses sizes and conditions. `build.rs` and `drop_in.rs` have the
//! tables of those names.

mod annotation;
mod build;
mod drop_in;
mod expression;
mod family;

use std::collections::BTreeMap;

pub use annotation::{Annotation, Role};
pub use build::{Build, Edit, Speed};
pub use drop_in::{Appends, DropIn, Enough, Pieces, Superseded};
pub use expression::{Expression, Term};
pub use family::{Effect, Freed, Lasts, Member, Nature, Object, Opens, Plugins, Variable};
use serde::{Deserialize, Serialize};

/// The table `[recipes.<crate>]`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// The crate whose recipe this one starts from.
    pub extends: Option<String>,
    /// The versions of the crate that it has been tested with, as cargo states a requirement.
    pub versions: Option<String>,
    /// How the library is compiled.
    pub build: Build,
    /// The SPDX terms of the bundled code that is compiled, where its files leave them in doubt.
    pub license: Option<String>,
    /// The first of these that a function's name starts with is left out of its method's name.
    pub prefixes: Vec<String>,
    /// By a name of the recipe's choice.
    pub statuses: BTreeMap<String, Status>,
    /// By the name of the type that is generated for each.
    pub handles: BTreeMap<String, Handle>,
    /// By the name of the C struct.
    pub structs: BTreeMap<String, Struct>,
    /// By C name, or by the method's name with [`Function::calls`].
    pub functions: BTreeMap<String, Function>,
    /// Loops from a reader to a writer, by the method's name.
    pub streams: BTreeMap<String, Stream>,
    /// Methods that make several calls, by their names.
    pub sequences: BTreeMap<String, Sequence>,
    /// What only shims need to know.
    pub drop_in: DropIn,
}

/// A way in which functions report failure.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Status {
    /// Whether a call has failed.
    pub failed: Expression,
    /// Whether the failure is that the output did not fit.
    pub no_room: Option<Expression>,
    /// The error's number, where that is not the return value itself.
    pub code: Option<Expression>,
    /// A C string that describes the error.
    pub message: Option<Expression>,
    /// Constants whose names describe the codes, for when there is no message.
    #[serde(default)]
    pub names: Vec<String>,
    /// The code that a shim returns for a fault.
    pub fault: Option<Expression>,
    /// The code that a shim returns when its sandbox lacks memory.
    pub no_memory: Option<Expression>,
    /// Every code that there is.
    #[serde(default)]
    pub codes: Vec<Expression>,
    /// The lowest code, where an unsigned type holds negative ones.
    pub lowest: Option<i64>,
}

/// An object that the library must be told to free.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Handle {
    /// The function that frees it, whose first parameter gives the handle's type.
    pub free: String,
    /// Values for that function's further parameters.
    #[serde(default)]
    pub with: Vec<i64>,
    /// For a struct of the caller's, a pointer in it that only the library uses.
    pub state: Option<String>,
    /// The struct is valid, and owns nothing, while `state` is null.
    #[serde(default)]
    pub zeroed: bool,
    /// The status that a function gives for a struct that has not been initialised.
    pub invalid: Option<Expression>,
}

/// What is known about the fields of a struct.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Struct {
    /// Where the library reads.
    pub input: Option<Cursor>,
    /// Where the library writes.
    pub output: Option<Cursor>,
    /// What its other pointers are.
    #[serde(default)]
    pub fields: BTreeMap<String, Annotation>,
    /// In a family: the pointers that do not cross.
    #[serde(default)]
    pub ignored: Vec<String>,
    /// In a family: what holds of each such struct that the library gives.
    pub ensures: Option<Expression>,
    /// In a family: the struct is the caller's, and owns its arrays, which this function frees.
    pub owns: Option<Handle>,
    /// See [`Recipe::shipped`].
    #[serde(skip)]
    pub optional: bool,
}

/// The names of the fields that describe one buffer of a stream.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Cursor {
    /// The pointer to the buffer.
    pub ptr: String,
    /// The library counts this down, unless there is a position.
    pub len: String,
    /// The library counts this up from 0.
    pub position: Option<String>,
    /// The fields that count all bytes so far, from the lowest bits up.
    #[serde(default)]
    pub total: Vec<String>,
    /// In a linked struct: the callback for when the buffer is used up.
    pub refill: Option<String>,
    /// In a linked struct: the callback after which no other is called.
    pub end: Option<String>,
}

/// What is known about one C function.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Function {
    /// The C function, if the entry's key is not its name.
    pub calls: Option<String>,
    /// The method's name.
    pub name: Option<String>,
    /// A key of [`Recipe::statuses`].
    pub status: Option<String>,
    /// By the parameter's name.
    pub args: BTreeMap<String, Annotation>,
    /// What the return value is.
    pub returns: Option<Annotation>,
    /// Assignments and calls that the function needs first.
    pub before: Vec<Expression>,
    /// Further results, each with a `value`.
    pub gives: Vec<Annotation>,

    // Only shims use the rest. `docs/shims.md` is their reference.
    /// An entry whose keys this one starts from.
    pub like: Option<String>,
    /// The names that the recipe uses for the parameters, whatever the crate calls them.
    pub params: Option<Vec<String>>,
    /// Why the function cannot work in a sandbox, and so gets no shim.
    pub unsupported: Option<String>,
    /// No result can stand for a fault, so the shim panics.
    pub panics: Option<bool>,
    /// The result for a fault.
    pub fault: Option<Expression>,
    /// Every result that it can have.
    pub codes: Option<Vec<Expression>>,
    /// A condition on the arguments.
    pub requires: Option<Expression>,
    /// A condition that holds after every call.
    pub ensures: Option<Expression>,
    /// Named values on which all calls on one handle must agree.
    pub tells: BTreeMap<String, Expression>,
    /// The call configures its handle. These parameters tell one setting from another.
    pub setting: Option<Vec<String>>,
    /// The setting is used up by the handle's next piece of work.
    pub once: Option<bool>,
    /// When the call does not depend on how far the handle had got.
    pub restarts: Option<Expression>,
    /// How its input can be split.
    pub pieces: Option<Pieces>,
    /// The stream that it makes takes input long before it needs it.
    #[serde(rename = "reads-ahead")]
    pub reads_ahead: Option<bool>,
    /// The outcomes for a prefix of its input that more input would not change.
    pub enough: Option<Enough>,
    /// The parameter whose struct it copies to that of the handle that it makes.
    pub copies: Option<String>,
    /// The outcomes to which callers answer with another call.
    pub retried: Option<Expression>,
    /// The outcomes with which the library may leave its totals as they were.
    pub uncounted: Option<Expression>,
    /// A result that some wrapper waits for in a loop, whatever errors it gets.
    pub awaited: Option<Expression>,
    /// It calls a handle's callbacks although it takes that as `const`.
    #[serde(rename = "calls-back")]
    pub calls_back: Option<bool>,
    /// It keeps no state and sees no data.
    pub pure: Option<bool>,
    /// The host can do its work.
    pub appends: Option<Appends>,
    /// It only frees the buffer in this field of each element of its input.
    pub releases: Option<String>,
    /// It is the library's `malloc`, and the shim gives memory of the host's.
    pub allocates: Option<bool>,
    /// For a variadic function: its further parameters, each as a type and a name.
    pub rest: Option<Vec<String>>,
    /// It ends what its member has lent until then.
    pub expires: Option<bool>,
    /// It is a `measure` whose result never falls.
    pub grows: Option<bool>,
    /// Any thread may call it while another one is in the library.
    pub interrupts: Option<bool>,
    /// The outcomes with which it has freed its member.
    #[serde(rename = "frees-if")]
    pub frees_if: Option<Expression>,
    /// The file that it opens.
    pub opens: Option<Opens>,
    /// Its member needs one more call that frees it.
    pub retains: Option<bool>,
    /// It is called so often that its shim is worth code of its own.
    pub hot: Option<bool>,
    /// It gives a copy of its member, which needs nothing else of the family.
    pub detaches: Option<bool>,
    /// Its result never changes for one described member.
    pub stable: Option<bool>,
    /// Entries that add to this one. A call follows the first whose `requires` holds.
    pub cases: Option<Vec<Function>>,
    /// The C type of a function that the recipe's edits define, and that the crate does not declare.
    pub declare: Option<String>,

    /// See [`Recipe::shipped`].
    #[serde(skip_deserializing)]
    pub optional: bool,
}

/// A method that runs a whole input through a streaming interface.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The function that makes the stream's handle.
    pub open: String,
    /// The function that consumes input and produces output.
    pub step: String,
    /// Values for parameters of `open` and `step`.
    #[serde(default)]
    pub values: BTreeMap<String, Expression>,
    /// Whether the step's return value means that the stream has ended.
    pub ended: Expression,
    /// The most output for `input` bytes. Without it the caller gives a maximum.
    pub bound: Option<Expression>,
    /// Another stream may follow the end of one.
    #[serde(default)]
    pub concatenated: bool,
    /// See [`Recipe::shipped`].
    #[serde(skip_deserializing)]
    pub optional: bool,
}

/// A method that makes several calls on handles of its own.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    /// Keys of [`Recipe::functions`]. Anything else is run before the next of those.
    pub steps: Vec<Expression>,
    /// See [`Recipe::shipped`].
    #[serde(skip_deserializing)]
    pub optional: bool,
}

impl Status {
    /// The keys that are set and that only methods read.
    pub fn method_keys(&self) -> impl Iterator<Item = &'static str> {
        annotation::keys_that_are_set([
            ("no-room", self.no_room.is_some()),
            ("code", self.code.is_some()),
            ("message", self.message.is_some()),
            ("names", !self.names.is_empty()),
        ])
    }
}

impl Function {
    /// The keys that are set and that only methods read.
    pub fn method_keys(&self) -> impl Iterator<Item = &'static str> {
        annotation::keys_that_are_set([
            ("calls", self.calls.is_some()),
            ("name", self.name.is_some()),
            ("before", !self.before.is_empty()),
            ("gives", !self.gives.is_empty()),
        ])
    }

    /// The keys that are set and that only a family's functions have.
    pub fn family_keys(&self) -> impl Iterator<Item = &'static str> {
        annotation::keys_that_are_set([
            ("rest", self.rest.is_some()),
            ("expires", self.expires.is_some()),
            ("grows", self.grows.is_some()),
            ("interrupts", self.interrupts.is_some()),
            ("frees-if", self.frees_if.is_some()),
            ("opens", self.opens.is_some()),
            ("retains", self.retains.is_some()),
            ("hot", self.hot.is_some()),
            ("detaches", self.detaches.is_some()),
            ("stable", self.stable.is_some()),
            ("cases", self.cases.is_some()),
            ("declare", self.declare.is_some()),
        ])
    }

    /// The keys that are set and that only other shims have.
    pub fn codec_keys(&self) -> impl Iterator<Item = &'static str> {
        annotation::keys_that_are_set([
            ("once", self.once.is_some()),
            ("pieces", self.pieces.is_some()),
            ("reads-ahead", self.reads_ahead.is_some()),
            ("enough", self.enough.is_some()),
            ("copies", self.copies.is_some()),
            ("retried", self.retried.is_some()),
            ("uncounted", self.uncounted.is_some()),
            ("awaited", self.awaited.is_some()),
            ("calls-back", self.calls_back.is_some()),
            ("appends", self.appends.is_some()),
            ("releases", self.releases.is_some()),
        ])
    }
}

impl Recipe {
    /// Marks the recipe as one that comes with the tool. Such a recipe is applied to every version
    /// of its crate, so an entry that does not fit is left out. A user's entry would be an error.
    #[must_use]
    pub fn shipped(mut self) -> Recipe {
        self.functions.values_mut().for_each(|function| function.optional = true);
        self.drop_in.functions.values_mut().for_each(|function| function.optional = true);
        let structs = self.structs.values_mut().chain(self.drop_in.structs.values_mut());
        structs.for_each(|entry| entry.optional = true);
        self.streams.values_mut().for_each(|stream| stream.optional = true);
        self.sequences.values_mut().for_each(|sequence| sequence.optional = true);
        self
    }

    /// What another recipe gets by extending this one: all but the facts about this very crate.
    #[must_use]
    pub fn inherited(self) -> Recipe {
        let drop_in = DropIn {
            without: Vec::new(),
            build: Build::default(),
            superseded: None,
            notice: None,
            wrappers: BTreeMap::new(),
            ..self.drop_in
        };
        Recipe {
            extends: None,
            versions: None,
            build: Build::default(),
            license: None,
            drop_in,
            ..self
        }
    }

    /// `user`'s entries on top of these. An entry replaces the one of its name as a whole.
    #[must_use]
    pub fn overlay(mut self, user: Recipe) -> Recipe {
        self.build = self.build.overlay(user.build);
        self.license = user.license.or(self.license);
        self.extends = user.extends.or(self.extends);
        self.versions = user.versions.or(self.versions);
        self.prefixes.splice(..0, user.prefixes);
        self.statuses.extend(user.statuses);
        self.handles.extend(user.handles);
        self.structs.extend(user.structs);
        self.functions.extend(user.functions);
        self.streams.extend(user.streams);
        self.sequences.extend(user.sequences);
        self.drop_in.overlay(user.drop_in);
        self
    }
}
