//! Runs native code.
