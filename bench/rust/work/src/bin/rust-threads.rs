//! The throughput of two threads against that of one, in a sandbox without mutable statics.

use std::hint::black_box;
use std::thread;

/// The calls that each thread makes.
const CALLS: usize = 200_000;

type Work = fn(&[u32]) -> usize;

fn distinct(numbers: &[u32]) -> usize {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted.len()
}

#[wasmify_runtime::sandbox]
fn distinct_inside(numbers: &[u32]) -> usize {
    distinct(numbers)
}

fn main() {
    let numbers: Vec<u32> = (0..64u32).map(|it| it.wrapping_mul(2654435761) >> 8).collect();
    let variants: [(_, Work); 2] = [("unsandboxed", distinct), ("native", distinct_inside)];
    let (mut rows, mut table) =
        (Vec::new(), "| two threads | throughput |\n|---|---|\n".to_owned());
    for (variant, work) in variants {
        let calls = || (0..CALLS).for_each(|_| _ = black_box(work(black_box(&numbers))));
        let on = |threads| thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(calls)));
        let [one, two] = rounds::compare(|| on(1), || on(2)).map(|ns| ns / CALLS as f64);
        table += &format!("| {variant} | {:.2}x |\n", 2.0 * one / two);
        rows.push(rounds::row("rust", "a call on one thread", variant, one));
        rows.push(rounds::row("rust", "a call on each of two threads", variant, two));
    }
    rounds::report(&table, &rows, &[]);
}
