//! An entry of `[crates]`, `[modules]`, `[types]` or `[functions]`, which names Rust to sandbox.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::options::Options;

#[derive(Clone, Copy, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    Crates,
    Modules,
    Types,
    Functions,
}

#[derive(Clone, Deserialize, Serialize, PartialEq, Eq)]
pub struct RustEntry {
    pub table: Table,
    pub key: String,
    pub options: Options,
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for RustEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` under [{}]", self.key, self.table)
    }
}
