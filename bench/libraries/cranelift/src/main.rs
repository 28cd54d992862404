//! Answers each job's index on standard input with the nanoseconds of a turn at it on Cranelift.

use std::collections::BTreeMap;

use turns::Task;

#[wasmify_runtime::sandbox]
fn sandboxed(job: usize, input: &[u8], max: usize) -> Vec<u8> {
    jobs::run(job, input, max)
}

fn main() {
    let mut tasks = BTreeMap::new();
    for line in std::io::stdin().lines() {
        let job = line.unwrap().parse().unwrap();
        let task = tasks.entry(job).or_insert_with(|| Task::checked(job, sandboxed));
        println!("{}", task.turn(sandboxed));
    }
}
