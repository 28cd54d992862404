//! Bindings for a hand-written WIT world.
//!
//! [`Package::read`] parses a `wit/` folder, [`Package::world`] checks one of its worlds and names
//! everything in it, and [`World::generate`] prints the safe crate without failing.
//!
//! A *scope* is one of the world's interfaces, or the world itself.
//!
//! - `package.rs` reads the folder, `scopes.rs` sorts its items, `facts.rs` works out what each type
//!   holds, and `plan.rs` checks the world and names its items.
//! - `root.rs`, `types.rs`, `exports.rs` and `imports.rs` print the crate, and `rust_types.rs` spells
//!   WIT's types for them.

mod exports;
mod facts;
mod imports;
mod package;
mod plan;
mod root;
mod rust_types;
mod scopes;
mod types;

pub use wit_bindgen_core::wit_parser::abi::WasmType;

pub use self::package::Package;
pub use self::plan::{CoreExport, CoreImport, Signature, World};
use crate::File;

impl World {
    /// The crate's sources. They embed `module.wasm` and `compiled/`.
    pub fn generate(&self, description: &str) -> Vec<File> {
        let modules = self.scopes.iter().filter(|scope| !scope.types.is_empty());
        let mut files = root::generate(self, description);
        files.extend(modules.map(|scope| types::generate(self, scope)));
        files
    }
}

#[cfg(test)]
mod tests;
