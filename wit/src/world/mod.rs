//! Bindings for a hand-written WIT world.
//!
//! [`Package::read`] parses a `wit/` folder, [`Package::world`] checks one of its worlds and names
//! everything in it, and [`World::generate`] prints the safe crate without failing.

mod exports;
mod facts;
mod imports;
mod package;
mod plan;
mod root;
mod scopes;
mod spelling;
mod types;

pub use self::package::Package;
pub use self::plan::{CoreExport, CoreImport, CoreType, Signature, World};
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
