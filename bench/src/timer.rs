//! Times the variants of one piece of work side by side.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// The variants take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 10;
const SAMPLES: usize = 10;

pub struct Row {
    pub group: &'static str,
    pub name: String,
    pub variant: &'static str,
    pub ns: f64,
}

#[derive(Default)]
pub struct Timer {
    pub group: &'static str,
    pub rows: Vec<Row>,
    /// Measurements that are not times, in bytes.
    pub sizes: Vec<(&'static str, u64)>,
}

/// Does its work so many times, and says how long that took.
pub struct Variant<'a>(&'static str, Box<dyn FnMut(u64) -> Duration + 'a>);

impl<'a> Variant<'a> {
    pub fn new<T>(name: &'static str, mut work: impl FnMut() -> T + 'a) -> Self {
        Self(
            name,
            Box::new(move |times| {
                let start = Instant::now();
                (0..times).for_each(|_| drop(std::hint::black_box(work())));
                start.elapsed()
            }),
        )
    }
}

impl Timer {
    /// Records each variant's time in its fastest sample, divided by `per`. On a shared machine
    /// other work only ever adds time, for seconds on end.
    pub fn compare(&mut self, name: &str, per: u32, variants: Vec<Variant<'_>>) {
        self.interleave(per, variants.into_iter().map(|variant| (name, variant)).collect());
    }

    /// The same for variants of several pieces of work, each with its name.
    pub fn interleave(&mut self, per: u32, mut variants: Vec<(&str, Variant<'_>)>) {
        let mut best = vec![f64::INFINITY; variants.len()];
        let mut criterion =
            Criterion::default().without_plots().nresamples(2000).sample_size(SAMPLES);
        let mut group = criterion.benchmark_group(self.group);
        group.sampling_mode(SamplingMode::Flat);
        group.warm_up_time(Duration::from_millis(20)).measurement_time(Duration::from_millis(100));
        for round in 1..=ROUNDS {
            for ((name, Variant(variant, work)), best) in variants.iter_mut().zip(&mut best) {
                let mut batches = Vec::new();
                group.bench_function(format!("{name}/{variant}/{round}"), |bencher| {
                    bencher.iter_custom(|times| {
                        let took = work(times);
                        batches.push(took.as_nanos() as f64 / times as f64);
                        took
                    });
                });
                *best = batches.into_iter().rev().take(SAMPLES).fold(*best, f64::min);
            }
        }
        group.finish();
        for ((name, Variant(variant, _)), ns) in variants.into_iter().zip(best) {
            self.record(name, variant, ns / f64::from(per));
        }
    }

    pub fn record(&mut self, name: &str, variant: &'static str, ns: f64) {
        self.rows.push(Row { group: self.group, name: name.to_owned(), variant, ns });
    }
}
