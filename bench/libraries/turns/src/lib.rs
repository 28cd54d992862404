//! One variant's turn at a job, which is the same in the programs of both back ends.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// How long a turn lasts, after a run that warms up.
const TURN: Duration = Duration::from_millis(25);
/// The most that a timed run returns. Copying out the megabytes that a decoder writes would
/// measure the crossing.
const TIMED_RESULT: usize = 4096;

/// `jobs::run`, or a sandboxed function that calls it.
pub type Run = fn(usize, &[u8], usize) -> Vec<u8>;

/// A job and its input.
pub struct Task {
    job: usize,
    input: Vec<u8>,
}

impl Task {
    /// Panics unless `sandboxed` gives the whole of the result that the host gets.
    pub fn checked(job: usize, sandboxed: Run) -> Task {
        let (name, input) = (jobs::ALL[job].name, (jobs::ALL[job].input)());
        let whole = u32::MAX as usize;
        let expected = jobs::run(job, &input, whole);
        assert!(!expected.is_empty(), "`{name}` has no result");
        assert!(sandboxed(job, &input, whole) == expected, "`{name}` differs in the sandbox");
        Task { job, input }
    }

    /// The nanoseconds of the turn's fastest run. Other work on the machine only ever adds time.
    pub fn turn(&self, run: Run) -> f64 {
        let once = || {
            let start = Instant::now();
            black_box(run(self.job, black_box(&self.input), TIMED_RESULT));
            start.elapsed()
        };
        let runs = TURN.as_nanos() / once().as_nanos();
        (0..runs).fold(once(), |best, _| best.min(once())).as_nanos() as f64
    }
}
