//! What C++ headers declare, as far as thunks need it. Each type is spelt with its whole name.

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub struct Declared {
    pub functions: Vec<Function>,
    pub classes: Vec<Class>,
}

/// A public class that is more than a struct of C's.
#[derive(Deserialize, Serialize)]
pub struct Class {
    /// Its namespaces and enclosing classes, and its own name.
    pub path: Vec<String>,
    pub has_constructors: bool,
    /// The paths of its public bases.
    pub bases: Vec<Vec<String>>,
}

/// A public function that is no template and no operator.
#[derive(Deserialize, Serialize)]
pub struct Function {
    pub symbol: String,
    /// As [`Class::path`], of what holds the function.
    pub scope: Vec<String>,
    pub name: String,
    pub kind: Kind,
    pub is_virtual: bool,
    pub is_pure: bool,
    pub is_variadic: bool,
    pub params: Vec<(String, Type)>,
    pub result: Type,
}

#[derive(Deserialize, PartialEq, Serialize)]
pub enum Kind {
    /// It has no `this`.
    Free,
    /// With what follows its parameters, such as `const &`.
    Method(String),
    Constructor,
    Destructor,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Type {
    pub spelling: String,
    pub is_number: bool,
    /// Set for a class by value, unless C would pass it in the same way.
    pub object: Option<Object>,
    pub sequence: Option<Sequence>,
}

#[derive(Deserialize, Serialize)]
pub struct Object {
    /// The number as which Rust passes the class's bytes, if it takes the class for one.
    pub carrier: Option<String>,
    /// It holds a part of the standard library that points to itself, such as a `std::map`.
    pub is_pinned: bool,
    /// bindgen knows none for a template that the headers have not instantiated.
    pub has_layout: bool,
    /// It has no members and nothing virtual, so it is a mere tag.
    pub is_empty: bool,
}

/// A `string`, a `string_view`, or a `vector` or a `span` of numbers, or a reference to one.
#[derive(Deserialize, Serialize)]
pub struct Sequence {
    pub spelling: String,
    pub element: String,
    pub is_text: bool,
    /// It owns no elements.
    pub is_view: bool,
    /// The function may change the caller's elements.
    pub is_changed: bool,
    pub is_pointer: bool,
}

pub fn spelt(path: &[String]) -> String {
    path.iter().map(|name| format!("::{name}")).collect()
}
