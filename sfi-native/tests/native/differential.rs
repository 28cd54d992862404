//! Random modules give the same results, traps, globals and memory as on Wasmtime.
//! `WASMIFY_SEEDS=FIRST..END` chooses them.

use std::ops::Range;
use std::sync::atomic::Ordering;

use wasmify_sfi_testing::TIMES;

use crate::{guest, oracle};

const USUAL: Range<u64> = 0..40;

#[test]
fn random_modules_behave_as_on_wasmtime() {
    let seeds = std::env::var("WASMIFY_SEEDS").ok().map_or(USUAL, |text| {
        let (first, end) = text.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = Vec::from_iter(seeds);
    let outcomes = guest::in_parallel(&seeds, |seed| {
        let mut random = fastrand::Rng::with_seed(*seed);
        let wasm = std::iter::repeat_with(|| {
            let bytes: Vec<_> = std::iter::repeat_with(|| random.u8(..)).take(16 << 10).collect();
            oracle::generate(&mut random, &bytes)
        });
        let wasm = wasm.flatten().next().unwrap();
        oracle::compare(&mut random, &wasm)
            .map_err(|difference| format!("seed {seed}: {difference}"))
    });
    let [returned, trapped] =
        [0, 1].map(|at| outcomes.iter().flatten().map(|it| it[at]).sum::<usize>());
    println!("{} modules: {returned} calls returned and {trapped} trapped", seeds.len());
    let [compiling, verifying] = TIMES.each_ref().map(|it| it.load(Ordering::Relaxed) as f64);
    println!("verifying has taken {:.2}% of the time of compiling", 100.0 * verifying / compiling);
    let differences: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(returned + trapped > 0);
}
