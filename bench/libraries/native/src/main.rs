//! `scripts/bench libraries`. This program runs the jobs unsandboxed and on the native back end,
//! and has the program of `cranelift/` take its turns between them.
//!
//!     wasmify-bench-libraries DATA_DIR REPORT_FILE [--json]

mod cranelift;
mod report;

use std::env;

use cranelift::Cranelift;
use turns::Task;

const ROUNDS: usize = 10;

#[wasmify_runtime::sandbox]
fn sandboxed(job: usize, input: &[u8], max: usize) -> Vec<u8> {
    jobs::run(job, input, max)
}

fn main() {
    let filter = env::var("WASMIFY_BENCH_ROWS").unwrap_or_default();
    let chosen = jobs::ALL.iter().enumerate().filter(|(_, job)| job.name.contains(&filter));
    let (tasks, mut rows): (Vec<_>, Vec<_>) = chosen
        .map(|(index, job)| ((index, Task::checked(index, sandboxed)), report::Row::new(job.name)))
        .unzip();
    assert!(!rows.is_empty(), "no row has {filter:?} in its name");

    let is_alone = env::var("WASMIFY_BENCH_BACKEND").is_ok_and(|backend| backend == "native");
    let mut cranelift = (!is_alone).then(Cranelift::start);
    // Each round visits every job, so that no slow spell of the machine has all of a job's turns.
    for _ in 0..ROUNDS {
        for ((index, task), row) in tasks.iter().zip(&mut rows) {
            let mut times = vec![task.turn(jobs::run), task.turn(sandboxed)];
            times.extend(cranelift.as_mut().map(|program| program.turn(*index)));
            row.keep_fastest(&times);
        }
    }
    if let Some(program) = cranelift {
        program.finish();
    }
    report::write(&rows);
}
