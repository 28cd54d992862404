//! Times two ways of doing the same work, without criterion, which these programs would have to
//! build again for their profile.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const BATCH: Duration = Duration::from_millis(20);

/// The nanoseconds of each in its fastest batch. They take turns, so that a slow spell of the
/// machine falls on both.
pub fn compare<A, B>(mut first: impl FnMut() -> A, mut second: impl FnMut() -> B) -> [f64; 2] {
    let counts = [count(&mut first), count(&mut second)];
    (0..ROUNDS).fold([f64::INFINITY; 2], |[a, b], _| {
        [a.min(batch(counts[0], &mut first)), b.min(batch(counts[1], &mut second))]
    })
}

fn count<T>(work: &mut impl FnMut() -> T) -> u32 {
    work();
    let mut counts = std::iter::successors(Some(1u32), |count| count.checked_mul(2));
    counts.find(|count| batch(*count, work) * f64::from(*count) > BATCH.as_nanos() as f64).unwrap()
}

fn batch<T>(count: u32, work: &mut impl FnMut() -> T) -> f64 {
    let start = Instant::now();
    (0..count).for_each(|_| drop(black_box(work())));
    start.elapsed().as_nanos() as f64 / f64::from(count)
}

/// A row of `scripts/bench --json`.
pub fn row(group: &str, name: &str, variant: &str, ns: f64) -> String {
    format!(r#"{{"group": {group:?}, "name": {name:?}, "variant": {variant:?}, "ns": {ns}}}"#)
}

/// Writes the report to the file that `scripts/bench` names, in the form that it asks for.
pub fn report(table: &str, rows: &[String], bytes: &[String]) {
    let args: Vec<_> = std::env::args().collect();
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let machine = format!(r#"{{"cpu": {:?}}}"#, cpu.map_or("unknown", |(_, name)| name));
    let (rows, bytes) = (rows.join(", "), bytes.join(", "));
    let text = match args.iter().any(|arg| arg == "--json") {
        true => format!(r#"{{"machine": {machine}, "rows": [{rows}], "bytes": {{{bytes}}}}}"#),
        false => format!("Machine: {machine}\n\n{table}"),
    };
    std::fs::write(args.get(2).expect("run this through scripts/bench"), text).unwrap();
}
