//! The protection keys of vaults. Each is opened to every thread once, and then kept for good.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard};

use crate::Key;
use crate::keys::RESERVED;
use crate::poison::lock;

struct Stock {
    /// With whether a vault has it.
    keys: Vec<(&'static Key, bool)>,
    /// Set when there will be no more.
    closed: bool,
}

/// A key that one vault has to itself.
pub struct Lent(&'static Key);

fn stock() -> MutexGuard<'static, Stock> {
    static STOCK: Mutex<Stock> = Mutex::new(Stock { keys: Vec::new(), closed: false });
    lock(&STOCK)
}

impl Stock {
    fn grow(&mut self) -> Option<usize> {
        let wanted = !self.closed && self.keys.len() < RESERVED;
        let key = wanted.then(Key::for_all_threads).and_then(Result::ok);
        // A thread that blocks signals would make every attempt take seconds.
        self.closed = key.is_none();
        self.keys.push((Box::leak(Box::new(key?)), false));
        Some(self.keys.len() - 1)
    }
}

pub fn lend() -> Option<Lent> {
    let mut stock = stock();
    let index = stock.keys.iter().position(|(_, lent)| !lent).or_else(|| stock.grow())?;
    stock.keys[index].1 = true;
    Some(Lent(stock.keys[index].0))
}

/// Every key that a vault will ever have.
pub fn numbers() -> Vec<u32> {
    let mut stock = stock();
    while stock.grow().is_some() {}
    stock.keys.iter().map(|(key, _)| key.number()).collect()
}

impl Deref for Lent {
    type Target = Key;

    fn deref(&self) -> &Key {
        self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        stock().keys.iter_mut().for_each(|(key, lent)| *lent &= key.number() != self.number());
    }
}
