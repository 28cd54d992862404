//! Reads what a source declares into an [`Interface`].
//!
//! Every source reaches [`read`] as a Rust crate after macro expansion. To *lower* a Rust type or
//! item is to turn it into the interface's form.
//!
//! - `folder` makes such a crate for a plain folder, `header` makes Rust from C headers, and
//!   `script` writes the build script for both.
//! - `items` cuts the expanded text into items, `index` sorts them by module, `resolve` finds what
//!   a path names, and `public` finds what other crates can name.
//! - `types`, `definitions`, `bit_fields`, `externs` and `constants` lower the items, with the help
//!   of `attributes`, `standard` and `names`.
//! - `evaluate` computes constant expressions, to a `value`.
//! - `settle` checks the interface as a whole.

mod attributes;
mod bit_fields;
mod constants;
mod definitions;
mod evaluate;
mod externs;
pub mod folder;
pub mod header;
mod index;
mod items;
mod names;
mod public;
mod resolve;
mod script;
mod settle;
mod standard;
#[cfg(test)]
mod tests;
mod types;
mod value;

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::Result;
use wasmify_wit::interface::{Interface, Type};

use self::index::{DefId, Index};

/// The crates of a build, each known by its package id.
pub trait Crates {
    /// The crate's source after macro expansion for the wasm target.
    fn expand(&mut self, krate: &str) -> Result<String>;
    /// The crate that `krate` knows by this name.
    fn dependency(&self, krate: &str, extern_name: &str) -> Option<String>;
    fn edition(&self, krate: &str) -> u32;
}

/// Reads what the crate `root` declares. A dependency is expanded only if a declaration needs it.
pub fn read(root: &str, crates: &mut dyn Crates) -> Result<Interface> {
    let text = crates.expand(root)?;
    read_expanded(root, &text, crates)
}

/// As [`read`], with `text` as the expanded source of `root`.
fn read_expanded(root: &str, text: &str, crates: &mut dyn Crates) -> Result<Interface> {
    let mut reader = Reader {
        index: Index::new(root, text, crates)?,
        interface: Interface::default(),
        instances: HashMap::new(),
        pending: VecDeque::new(),
        why_opaque: BTreeMap::new(),
        values: HashMap::new(),
        depth: 0,
    };
    let declared = reader.index.declared();
    reader.read_externs(&declared);
    reader.read_constants(&declared);
    let unused = reader.read_types(&declared);
    reader.define_pending();
    reader.record_paths();
    let Reader { mut interface, why_opaque, .. } = reader;
    settle::settle(&mut interface, why_opaque, &unused);
    Ok(interface)
}

/// The state of lowering one crate.
struct Reader<'a> {
    index: Index<'a>,
    interface: Interface,
    /// What each definition has become, for each list of generic arguments.
    instances: HashMap<DefId, Vec<Instance>>,
    /// Structs and enums that have a name and no definition yet. Putting them off lets types
    /// refer to each other.
    pending: VecDeque<(String, DefId, types::Scope)>,
    /// Why each opaque type is opaque, as the rest of a sentence that starts with its name.
    why_opaque: BTreeMap<String, String>,
    values: HashMap<DefId, Option<value::ConstValue>>,
    /// How deep the types and expressions in hand are nested.
    depth: u32,
}

/// The result of lowering. The error tells the user why the interface cannot express something.
type Lowered<T> = Result<T, String>;

/// What a generic type is for these arguments.
type Instance = (Vec<types::Argument>, Lowered<Type>);

/// The deepest nesting of types and expressions. It ends the cycles that expansion lets through and
/// that only rustc's type checker would refuse.
const MAX_DEPTH: u32 = 200;
