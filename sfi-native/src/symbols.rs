//! The names in the objects.
//!
//! Each has the module's digest in it, so that several modules link into one program.

use sha2::{Digest, Sha256};
use wasmify_sfi_runtime::{Level, abi};

use crate::module::Module;

const LONGEST_NAME: usize = 200;

pub struct Symbols {
    digest: String,
    /// By function index: its name, as far as that is safe in LLVM's text and in assembly.
    names: Vec<String>,
}

impl Symbols {
    pub fn of(wasm: &[u8], module: &Module<'_>) -> Self {
        let hash = Sha256::new().chain_update(abi::VERSION.to_le_bytes()).chain_update(wasm);
        let digest = hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let name = |index| {
            let name = module.names.get(&index).copied().unwrap_or("function");
            let safe = |c: char| c.is_ascii_alphanumeric() || "_:<>(),*& ".contains(c);
            name.chars().take(LONGEST_NAME).map(|c| if safe(c) { c } else { '_' }).collect()
        };
        Self { digest, names: module.indices().map(name).collect() }
    }

    /// The one symbol that a program refers to.
    pub fn module(&self) -> String {
        format!("wasmify_module_{}", self.digest)
    }

    /// The section of all the code. The linker marks its ends, since it is named like a C variable.
    pub fn section(&self) -> String {
        format!("wasmify_code_{}", self.digest)
    }

    /// What profilers and debuggers show. The suffix keeps it from any native function's name.
    pub fn function(&self, index: u32, level: Level) -> String {
        let name = &self.names[index as usize];
        // The assembler would take a leading digit for a number, and LLVM reserves `llvm.`.
        let starts_well = name != "llvm" && name.starts_with(|c: char| !c.is_ascii_digit());
        self.symbol(&format!("{}{name}", if starts_well { "" } else { "_" }), index as usize, level)
    }

    /// A symbol of the translator's own, such as the entry to a function. No function's name has a
    /// dot, so a guest cannot have its calls linked to one of these.
    pub fn own(&self, kind: &str, index: usize, level: Level) -> String {
        self.symbol(&format!("wasmify.{kind}"), index, level)
    }

    fn symbol(&self, name: &str, index: usize, level: Level) -> String {
        format!("@\"{name}.wasm{}_{}_{index}\"", level as usize, self.digest)
    }
}
