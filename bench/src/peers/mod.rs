//! Other ways to run a codec's module, with its C functions called by hand.

pub mod codecs;
pub mod wasm2c;
pub mod wasmtime;

/// An instance of a module.
pub trait Peer {
    /// Stands for the function with this name in the module's WIT.
    fn find(&mut self, name: &str) -> usize;

    /// Each argument is the bits of a 32-bit number, and so is the result, if there is one.
    fn run(&mut self, function: usize, args: &[u32]) -> u32;

    fn memory(&mut self) -> &mut [u8];

    /// The address of a copy of `bytes`.
    fn copy_in(&mut self, bytes: &[u8]) -> u32 {
        let allocate = self.find("allocate");
        let address = self.run(allocate, &[bytes.len() as u32, 16]);
        self.memory()[address as usize..][..bytes.len()].copy_from_slice(bytes);
        address
    }

    fn word(&mut self, address: u32) -> u32 {
        u32::from_le_bytes(*self.memory()[address as usize..].first_chunk().unwrap())
    }

    fn set_words(&mut self, address: u32, words: &[u32]) {
        let bytes = self.memory()[address as usize..].chunks_mut(4);
        bytes.zip(words).for_each(|(place, word)| place.copy_from_slice(&word.to_le_bytes()));
    }
}
