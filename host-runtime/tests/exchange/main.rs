//! The exchange heap, with a guest that does whatever a test tells it to.

#![cfg(target_os = "linux")]

mod deaths;
#[path = "../guest/mod.rs"]
mod guest;
mod hostile;
mod member;
mod model;
mod parts;
mod threads;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_leaks_and_nothing_is_freed_twice(
        enforced: bool,
        steps in prop::collection::vec(any::<[u8; 3]>(), 100..250),
    ) {
        model::run(enforced, &steps);
    }
}
