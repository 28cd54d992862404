//! Other ways to run a codec's module, with its C functions called by hand.

pub mod codecs;
pub mod wasm2c;
pub mod wasmtime;

use crate::direct::offset;

/// An instance of a module.
pub trait Peer {
    /// Stands for the function with this name in the module's WIT.
    fn find(&mut self, name: &str) -> usize;

    /// Each argument is the bits of a number, and so is the result, if there is one.
    fn run(&mut self, function: usize, args: &[u64]) -> u64;

    fn memory(&mut self) -> &mut [u8];

    /// The address of a copy of `bytes`.
    fn copy_in(&mut self, bytes: &[u8]) -> u64 {
        let allocate = self.find("allocate");
        let address = self.run(allocate, &[bytes.len() as u64, 16]);
        self.memory()[offset(address)..][..bytes.len()].copy_from_slice(bytes);
        address
    }

    fn word(&mut self, address: u64) -> u64 {
        u64::from_le_bytes(*self.memory()[offset(address)..].first_chunk().unwrap())
    }

    fn set_words(&mut self, address: u64, words: &[u64]) {
        let bytes = self.memory()[offset(address)..].chunks_mut(8);
        bytes.zip(words).for_each(|(place, word)| place.copy_from_slice(&word.to_le_bytes()));
    }
}
