//! The protection keys of vaults. Each is opened to every thread once, and then kept for good.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard};

use crate::Key;
use crate::keys::RESERVED;
use crate::poison::lock;

struct KeyPool {
    /// Each key, and whether a vault has it now.
    keys: Vec<(&'static Key, bool)>,
    /// Set once no more keys are allocated.
    closed: bool,
}

/// A key that one vault has to itself.
pub struct KeyLease(&'static Key);

fn key_pool() -> MutexGuard<'static, KeyPool> {
    static KEYS: Mutex<KeyPool> = Mutex::new(KeyPool { keys: Vec::new(), closed: false });
    lock(&KEYS)
}

impl KeyPool {
    fn grow(&mut self) -> Option<usize> {
        let wanted = !self.closed && self.keys.len() < RESERVED;
        let key = wanted.then(Key::for_all_threads).and_then(Result::ok);
        // One failure ends all attempts, because a thread that blocks signals makes each take
        // seconds.
        self.closed = key.is_none();
        self.keys.push((Box::leak(Box::new(key?)), false));
        Some(self.keys.len() - 1)
    }
}

pub fn lend() -> Option<KeyLease> {
    let mut key_pool = key_pool();
    let index = key_pool.keys.iter().position(|(_, lent)| !lent).or_else(|| key_pool.grow())?;
    key_pool.keys[index].1 = true;
    Some(KeyLease(key_pool.keys[index].0))
}

/// Every key that a vault will ever have.
pub fn numbers() -> Vec<u32> {
    let mut key_pool = key_pool();
    while key_pool.grow().is_some() {}
    key_pool.keys.iter().map(|(key, _)| key.number()).collect()
}

impl Deref for KeyLease {
    type Target = Key;

    fn deref(&self) -> &Key {
        self.0
    }
}

impl Drop for KeyLease {
    fn drop(&mut self) {
        key_pool().keys.iter_mut().for_each(|(key, lent)| *lent &= key.number() != self.number());
    }
}
