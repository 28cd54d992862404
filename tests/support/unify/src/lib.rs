//! Cargo rebuilds Wasmtime, which takes minutes, whenever a feature of one of its dependencies
//! differs. This crate turns on every such feature that the test projects, the examples or the
//! benchmarks need, so that those which depend on it share one build. A feature that is missing
//! here costs only time.
