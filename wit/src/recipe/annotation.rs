//! What a recipe says about one parameter or return value.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Expression, Freed, Lasts};

/// A table, or a string that stands for `{ is = "..." }`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", remote = "Self")]
pub struct Annotation {
    /// What the pointer is for.
    pub is: Option<Role>,
    /// What to pass, for a parameter that the method does not take.
    pub value: Option<Expression>,
    /// The number of elements of an array, or that an output has room for.
    pub len: Option<Expression>,
    /// The number of elements of an output that are filled after the call.
    pub written: Option<Expression>,
    /// The most that an output can need, which spares the caller its `max`.
    pub bound: Option<Expression>,
    /// A key of [`Recipe::handles`](super::Recipe::handles).
    pub handle: Option<String>,
    /// The function that frees what the library has allocated.
    pub free: Option<String>,
    /// The handle that needs this argument after the call: a parameter's name, or `return`.
    pub kept_by: Option<String>,
    /// The pointer may be null.
    pub optional: bool,
    /// The `len` of an output comes from the input, so the caller gives a maximum.
    pub limited: bool,
    /// The number of rows.
    pub count: Option<Expression>,
    /// The parameters of a callback that its closure is given.
    pub args: Option<BTreeMap<String, Annotation>>,

    // Only shims use the rest.
    /// What the pointers of the struct are, where that differs from its entry under `structs`.
    pub fields: BTreeMap<String, Annotation>,
    /// The parameter that points to the offset at which the function goes on.
    pub position: Option<String>,
    /// For an input of `count` rows: the elements from one row to the next, which may be negative.
    pub stride: Option<Expression>,
    /// The condition for the last element of an array that has no length.
    pub until: Option<Expression>,
    /// The types that a `void *` can point to, each with its condition.
    pub types: BTreeMap<String, Expression>,
    /// The number is a code of this status.
    pub status: Option<String>,
    /// What the field holds after a fault.
    pub fault: Option<Expression>,
    /// The result is valid only until the function's next call on the handle.
    pub replaced: bool,
    /// In a family: how long a context or a lent string lasts.
    pub lasts: Option<Lasts>,
    /// The function that gives the result's length in bytes.
    pub measure: Option<String>,
    /// The string parameter that the pointer leads into.
    pub within: Option<String>,
    /// The parameter that a destructor frees.
    pub of: Option<String>,
    /// The name under which a context is stored and found.
    pub label: Option<String>,
    /// The parameter that tells contexts with one label apart.
    pub per: Option<String>,
    /// A context's destructor runs even if the call fails.
    pub destroyed_on_failure: bool,
    /// This callback is the last one to use the member's annex.
    pub last: bool,
    /// When the callback frees this object.
    pub freed: Freed,
    /// The function that allocates the library's copy of a callback's string.
    pub allocate: Option<String>,
    /// The field that says whether that string is to be freed.
    pub flag: Option<String>,
    /// The function through which a guest reaches a peer.
    pub through: Option<String>,
    /// The C type that the pointer points to, where that is not the declared one.
    pub to: Option<String>,
    /// A condition for each element of an array that the library gives.
    pub each: Option<Expression>,
    /// The array is valid UTF-8.
    pub utf8: bool,
    /// The guest fetches the parts of this input that it needs.
    pub on_demand: bool,
    /// When the library frees this input.
    pub taken: Option<Expression>,
    /// What the caller gets new copies of after the call.
    pub refreshes: Vec<String>,
    /// The arrays of a struct of the caller's that the guest is given back.
    pub sends: Vec<String>,
    /// The fields of such a struct that the call must leave as they are.
    pub fixed: Vec<String>,
    /// The pointers of such a struct that are set before it is made a member.
    pub keeps: Vec<String>,
    /// The functions that may call a callback, or use a link.
    pub during: Vec<String>,
    /// The function that the library stores in a field for a callback.
    pub standard: Option<String>,
    /// What a callback's result points to.
    pub returns: Option<Box<Annotation>>,
    /// The function that frees a struct which belongs to another family.
    pub moves: Option<String>,
    /// The setting whose argument is the result.
    pub recalls: Option<String>,
    /// For rows: the array that has an element for each plane.
    pub planes: Option<Expression>,
}

/// What a parameter, a result or a field is for.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// An array that the function reads.
    Input,
    /// An array that the function writes.
    Output,
    /// A NUL-terminated string.
    String,
    /// One value that the function reads.
    In,
    /// One value that the function writes.
    Out,
    /// One value that the function writes, which only the recipe's expressions use.
    Scratch,
    /// One value that the function reads and changes.
    InOut,
    /// A struct that the caller allocates and the function makes into a handle.
    Init,
    /// A struct with cursors.
    Stream,
    /// An array that the library allocates and the caller must free.
    Buffer,
    /// Pointers to the rows of an image, some of which the function fills in each call.
    Rows,
    /// An array that the library goes on owning.
    Array,
    /// An array of C strings that the library goes on owning.
    Strings,
    /// A function pointer, which becomes a closure.
    Callback,
    /// Passed or returned as it is.
    Plain,
    /// A pointer that the library can do without, such as an allocator or a hint.
    Ignored,
    /// A pointer of the caller's that the library only passes to callbacks.
    Context,
    /// A field that the library points to a static string.
    Message,
    /// A member of a family that the function makes.
    New,
    /// A member of a family that the caller has already, or may use for the time being.
    Borrowed,
    /// A function that frees another argument.
    Destructor,
    /// Memory that the library keeps for the caller's own use.
    Annex,
    /// A member that may belong to another family.
    Peer,
    /// A pointer into another argument or field.
    Place,
    /// A field with a pointer of the library's that the caller never follows.
    Opaque,
    /// A field that points to a second struct of the caller's, which has callbacks.
    Link,
    /// Rows of an image that the function reads.
    InputRows,
    /// A function that the library calls at most once, with an array of contexts.
    Notification,
}

impl Annotation {
    /// The keys that are set, besides `is`.
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.method_keys().chain(keys_that_are_set([
            ("fields", !self.fields.is_empty()),
            ("position", self.position.is_some()),
            ("stride", self.stride.is_some()),
            ("until", self.until.is_some()),
            ("types", !self.types.is_empty()),
            ("status", self.status.is_some()),
            ("fault", self.fault.is_some()),
            ("replaced", self.replaced),
            ("lasts", self.lasts.is_some()),
            ("measure", self.measure.is_some()),
            ("within", self.within.is_some()),
            ("of", self.of.is_some()),
            ("label", self.label.is_some()),
            ("per", self.per.is_some()),
            ("destroyed-on-failure", self.destroyed_on_failure),
            ("last", self.last),
            ("freed", self.freed != Freed::Never),
            ("allocate", self.allocate.is_some()),
            ("flag", self.flag.is_some()),
            ("through", self.through.is_some()),
            ("to", self.to.is_some()),
            ("each", self.each.is_some()),
            ("utf8", self.utf8),
            ("on-demand", self.on_demand),
            ("taken", self.taken.is_some()),
            ("refreshes", !self.refreshes.is_empty()),
            ("sends", !self.sends.is_empty()),
            ("fixed", !self.fixed.is_empty()),
            ("keeps", !self.keeps.is_empty()),
            ("during", !self.during.is_empty()),
            ("standard", self.standard.is_some()),
            ("returns", self.returns.is_some()),
            ("moves", self.moves.is_some()),
            ("recalls", self.recalls.is_some()),
            ("planes", self.planes.is_some()),
        ]))
    }

    /// Those of the [`keys`](Self::keys) that methods read.
    pub fn method_keys(&self) -> impl Iterator<Item = &'static str> {
        keys_that_are_set([
            ("value", self.value.is_some()),
            ("len", self.len.is_some()),
            ("written", self.written.is_some()),
            ("bound", self.bound.is_some()),
            ("handle", self.handle.is_some()),
            ("free", self.free.is_some()),
            ("kept-by", self.kept_by.is_some()),
            ("optional", self.optional),
            ("limited", self.limited),
            ("count", self.count.is_some()),
            ("args", self.args.is_some()),
        ])
    }
}

pub(super) fn keys_that_are_set<const N: usize>(
    keys: [(&'static str, bool); N],
) -> impl Iterator<Item = &'static str> {
    keys.into_iter().filter_map(|(key, set)| set.then_some(key))
}

impl<'de> Deserialize<'de> for Annotation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct StringOrTable;

        impl<'de> Visitor<'de> for StringOrTable {
            type Value = Annotation;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(
                    r#"a role such as "string", or a table such as { is = "input", len = "size" }"#,
                )
            }

            fn visit_str<E: Error>(self, role: &str) -> Result<Annotation, E> {
                let is = Some(Role::deserialize(StrDeserializer::new(role))?);
                Ok(Annotation { is, ..Annotation::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Annotation, A::Error> {
                Annotation::deserialize(MapAccessDeserializer::new(table))
            }
        }

        deserializer.deserialize_any(StringOrTable)
    }
}

impl Serialize for Annotation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Annotation::serialize(self, serializer)
    }
}
