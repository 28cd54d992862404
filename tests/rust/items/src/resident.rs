//! Values that live in a sandbox.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

use wasmify_runtime::{Fault, sandbox};

static DROPS: AtomicU32 = AtomicU32::new(0);

/// `wasmify init` marks this, since its `impl` block is marked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    lists: BTreeMap<String, Vec<u32>>,
}

#[sandbox(name = "index")]
impl Index {
    pub fn add(&mut self, word: &str, at: u32) -> &mut Self {
        self.lists.entry(word.to_owned()).or_default().push(at);
        self
    }

    pub fn first_word(&self) -> Option<&str> {
        self.lists.keys().next().map(String::as_str)
    }

    pub fn list(&self, word: &str) -> Option<&Vec<u32>> {
        self.lists.get(word)
    }

    pub fn list_mut(&mut self, word: &str) -> Option<&mut Vec<u32>> {
        self.lists.get_mut(word)
    }

    pub fn merge(mut self, others: Vec<Index>) -> Self {
        self.lists.extend(others.into_iter().flat_map(|other| other.lists));
        self
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} words", self.lists.len()))
    }
}

#[sandbox(name = "index")]
pub struct Words<'a>(std::str::Split<'a, char>);

#[sandbox]
pub fn split(text: &str) -> Words<'_> {
    Words(text.split(' '))
}

#[sandbox]
impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        self.0.next()
    }
}

#[sandbox(name = "guards")]
pub struct Guard(*mut u32);

#[sandbox(name = "guards")]
impl Guard {
    pub fn at(address: usize) -> Self {
        Self(address as *mut u32)
    }

    pub fn read(&self) -> Result<u32, Fault> {
        Ok(unsafe { self.0.read_volatile() })
    }

    pub fn drops() -> u32 {
        DROPS.load(Ordering::Relaxed)
    }
}

#[sandbox(name = "guards")]
impl Drop for Guard {
    fn drop(&mut self) {
        DROPS.fetch_add(1, Ordering::Relaxed);
    }
}

#[sandbox(name = "chain")]
pub struct Link(u32);

#[sandbox(name = "chain")]
impl Link {
    pub fn first() -> Self {
        Self(0)
    }

    pub fn follower(&self) -> &Link {
        Box::leak(Box::new(Self(self.0 + 1)))
    }

    pub fn position(&self) -> u32 {
        self.0
    }
}
