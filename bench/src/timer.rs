//! Times the variants of one piece of work side by side.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// The variants take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 5;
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
    /// Records each variant's median time in its best round, divided by `per`.
    pub fn compare(&mut self, name: &str, per: u32, mut variants: Vec<Variant<'_>>) {
        let mut best = vec![f64::INFINITY; variants.len()];
        let mut criterion =
            Criterion::default().without_plots().nresamples(2000).sample_size(SAMPLES);
        let mut group = criterion.benchmark_group(format!("{}/{name}", self.group));
        group.sampling_mode(SamplingMode::Flat);
        group.warm_up_time(Duration::from_millis(40)).measurement_time(Duration::from_millis(200));
        for round in 1..=ROUNDS {
            for (Variant(variant, work), best) in variants.iter_mut().zip(&mut best) {
                let mut batches = Vec::new();
                group.bench_function(format!("{variant}/{round}"), |bencher| {
                    bencher.iter_custom(|times| {
                        let took = work(times);
                        batches.push(took.as_nanos() as f64 / times as f64);
                        took
                    });
                });
                *best = best.min(median(batches.split_off(batches.len() - SAMPLES)));
            }
        }
        group.finish();
        for (Variant(variant, _), ns) in variants.into_iter().zip(best) {
            self.record(name, variant, ns / f64::from(per));
        }
    }

    pub fn record(&mut self, name: &str, variant: &'static str, ns: f64) {
        self.rows.push(Row { group: self.group, name: name.to_owned(), variant, ns });
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
