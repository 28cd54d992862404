//! Memory protection keys.
