//! What the tests observe of their own process.

use std::process::Output;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const MARK: &str = "WASMIFY_TEST_ALONE";

pub fn is_alone() -> bool {
    case().is_some()
}

/// Runs the calling test in a process of its own, for one that measures or changes the process.
pub fn alone(test: impl FnOnce()) {
    if is_alone() {
        return test();
    }
    let output = again("1");
    let (report, errors) = (&output.stdout, &output.stderr);
    let [report, errors] = [report, errors].map(|text| String::from_utf8_lossy(text));
    assert!(report.contains("1 passed"), "{}\n{report}{errors}", output.status);
    eprint!("{errors}");
}

/// Runs the calling test in a new process, where [`case`] gives this text.
pub fn again(case: &str) -> Output {
    let name = thread::current().name().expect("a test's thread has its name").to_owned();
    let mut child = crate::guest::this_program();
    child.args(["--exact", &name, "--nocapture"]).env(MARK, case).output().unwrap()
}

pub fn case() -> Option<String> {
    env::var(MARK).ok()
}

/// Resident memory and page tables, in bytes.
pub fn resident() -> usize {
    status("VmRSS:") + status("VmPTE:")
}

/// A size from `/proc/self/status`, in bytes.
pub fn status(key: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

pub fn mappings() -> usize {
    fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "it has not happened in 30 s");
        thread::sleep(Duration::from_millis(2));
    }
}
