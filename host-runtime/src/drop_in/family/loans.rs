//! The copies that one member lends to its caller, and the lengths that it has stated for them.

use std::collections::BTreeMap;

use crate::Result;
use crate::drop_in::caller::Block;

/// What the host needs for a copy besides its bytes.
const OVERHEAD: usize = 128;

/// An export, and a number that tells its answers apart, such as that of a column.
pub(super) type Key = (u32, i64);

#[derive(Default)]
pub(super) struct Loans {
    copies: BTreeMap<Key, Vec<Block>>,
    /// A caller asks for an array and its length in two calls. The guest is asked for the length
    /// only once, so it cannot state more than was copied.
    pub lengths: Vec<(Key, usize)>,
    /// What the copies cost together.
    pub bytes: usize,
}

impl Loans {
    #[inline]
    pub fn length(&self, key: Key) -> Option<usize> {
        self.lengths.iter().rev().find(|it| it.0 == key).map(|it| it.1)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes == 0 && self.lengths.is_empty()
    }

    /// The address of a copy of `bytes` that ends with a zero. It is the last one for this key if
    /// that is the same. With `replaces`, the earlier ones end.
    pub fn lend(&mut self, key: Key, bytes: &[u8], replaces: bool) -> Result<usize> {
        let copies = self.copies.entry(key).or_default();
        if let Some(same) = copies.last().filter(|it| it.bytes().split_last() == Some((&0, bytes)))
        {
            return Ok(same.address());
        }
        if replaces {
            self.bytes -= copies.drain(..).map(|it| cost(&it)).sum::<usize>();
        }
        Ok(self.keep(key, Block::terminated(bytes)?))
    }

    /// Keeps a block alive, and gives its address.
    pub fn keep(&mut self, key: Key, block: Block) -> usize {
        self.bytes += cost(&block);
        self.copies.entry(key).or_default().push_mut(block).address()
    }
}

pub(super) fn cost(block: &Block) -> usize {
    block.len + OVERHEAD
}
