//! The copies that one member lends to its caller, and the lengths that it has stated for them.

use super::{Budget, Copy, Mirror};
use crate::{Context, Result};

/// A block of up to this size serves the next loan when its own has ended.
const REUSED: usize = 4096;

/// An export, and a number that tells its answers apart, such as that of a column.
pub type Key = (u32, i64);

#[derive(Default)]
pub struct Loans {
    /// Those from `count` on have ended.
    all: Vec<Loan>,
    count: usize,
    /// No key has a number as high as this. Callers mostly ask in rising order.
    end: i64,
    mirrors: Vec<(Key, Mirror)>,
}

/// A copy of `len` bytes, or else only a length. A caller asks for an array and its length in two
/// calls. The guest is asked for the length only once, so it cannot state more than was copied.
struct Loan {
    key: Key,
    len: usize,
    is_copied: bool,
    copy: Option<Copy>,
}

impl Loans {
    #[inline(always)]
    pub fn length(&self, key: Key) -> Option<usize> {
        self.find(key).map(|at| self.all[at].len)
    }

    #[inline]
    pub fn set_length(&mut self, key: Key, len: usize) {
        self.add(key).len = len;
    }

    /// The address of a copy of `bytes` that ends with a zero. It is the last one for this key if
    /// that is the same. With `replaces`, it takes the place of that one.
    #[inline]
    pub fn lend(
        &mut self,
        (cx, budget): (&Context, &Budget),
        key: Key,
        bytes: &[u8],
        replaces: bool,
    ) -> Result<usize> {
        let loan = match self.find(key) {
            Some(at)
                if let Loan { len, is_copied: true, copy: Some(copy), .. } = &self.all[at]
                    && copy.bytes()[..*len] == *bytes =>
            {
                return Ok(copy.address());
            }
            Some(at) if replaces || !self.all[at].is_copied => &mut self.all[at],
            _ => self.add(key),
        };
        (loan.len, loan.is_copied) = (bytes.len(), false);
        loan.copy.take_if(|it| it.len() <= bytes.len());
        let copy = match &mut loan.copy {
            Some(copy) => copy,
            none => none.insert(budget.copy(cx, (bytes.len() + 1).next_multiple_of(64))?),
        };
        copy.with_region(|region| {
            region.write(bytes);
            region.after(bytes.len()).write(&[0]);
        });
        loan.is_copied = true;
        Ok(copy.address())
    }

    /// Keeps a block alive, and gives its address.
    pub fn keep(&mut self, copy: Copy) -> usize {
        self.add((u32::MAX, i64::MIN)).copy.insert(copy).address()
    }

    /// Where the caller finds the array that is mirrored under this key.
    pub fn address(&self, key: Key) -> Option<usize> {
        let (_, mirror) = self.mirrors.iter().find(|it| it.0 == key)?;
        mirror.parts.first()?.block.as_ref().map(Copy::address)
    }

    /// Takes out the mirror for a key, which [`put`](Self::put) must bring back.
    pub fn take(&mut self, key: Key) -> Option<Mirror> {
        Some(self.mirrors.swap_remove(self.mirrors.iter().position(|it| it.0 == key)?).1)
    }

    pub fn put(&mut self, key: Key, mirror: Mirror) {
        self.mirrors.push((key, mirror));
    }

    /// Ends all loans but the mirrors.
    #[inline]
    pub fn clear(&mut self) {
        for loan in &mut self.all[..self.count] {
            loan.copy.take_if(|it| it.len() > REUSED);
        }
        (self.count, self.end) = (0, 0);
    }

    #[inline(always)]
    fn find(&self, key: Key) -> Option<usize> {
        let candidates = if key.1 < self.end { self.count } else { 0 };
        self.all[..candidates].iter().rposition(|it| it.key == key)
    }

    #[inline]
    fn add(&mut self, key: Key) -> &mut Loan {
        if self.count == self.all.len() {
            self.all.push(Loan { key, len: 0, is_copied: false, copy: None });
        }
        (self.count, self.end) = (self.count + 1, self.end.max(key.1.saturating_add(1)));
        let loan = &mut self.all[self.count - 1];
        (loan.key, loan.is_copied) = (key, false);
        loan
    }
}
