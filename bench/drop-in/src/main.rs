//! `scripts/bench drop-in`. A patched crate and its original cannot be in one program, so each
//! variant is a build of this one, and they take turns at each piece of work.
//!
//!     wasmify-bench-drop-in DATA_DIR REPORT_FILE [--json]
//!     DATA_DIR/drop-in-VARIANT DATA_DIR      does the work that standard input asks for

mod call;
mod report;
mod small;
mod sqlite;
mod stateful;
mod work;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};

const VARIANTS: [&str; 2] = ["unsandboxed", "native"];
const ROUNDS: usize = 8;
/// How long a variant's turn is. It always includes a run that warms up and one that counts.
const TURN: Duration = Duration::from_millis(25);

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [data, rest @ ..] = &*args else { panic!("run this through scripts/bench") };
    let all = work::all(Path::new(data));
    let [report, options @ ..] = rest else { return serve(&all) };
    let mut workers = VARIANTS.map(|variant| {
        let mut command = Command::new(format!("{data}/drop-in-{variant}"));
        command.arg(data).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    });
    let alone = all.iter().enumerate().map(|(index, it)| (format!("{index} 0"), it.name.clone()));
    let shared =
        all.iter().enumerate().filter(|(_, it)| it.name.contains("decode") && it.repeats == 1);
    let shared = shared.flat_map(|(index, it)| {
        [1, 2].map(|threads| (format!("{index} {threads}"), report::threaded(&it.name, threads)))
    });
    let (requests, mut rows): (Vec<_>, Vec<report::Row>) =
        alone.chain(shared).map(|(request, name)| (request, (name, [f64::INFINITY; 2]))).unzip();
    // On a shared machine other work only ever adds time, so the fastest run counts.
    for _ in 0..ROUNDS {
        for (request, (_, best)) in requests.iter().zip(&mut rows) {
            for (worker, best) in workers.iter_mut().zip(best) {
                writeln!(worker.stdin.as_mut().unwrap(), "{request}").unwrap();
                let mut line = String::new();
                BufReader::new(worker.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
                *best = best.min(line.trim().parse().expect("a variant has failed"));
            }
        }
    }
    assert!(workers.iter_mut().all(|worker| worker.wait().unwrap().success()));
    let json = options.iter().any(|option| option == "--json");
    std::fs::write(report, if json { report::json(&rows) } else { report::table(&rows) }).unwrap();
}

/// Answers each request with the nanoseconds that one run takes: the fastest, or with a number of
/// threads the mean.
fn serve(all: &[work::Work]) {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let (index, threads) = line.split_once(' ').unwrap();
        let work::Work { run: work, repeats, .. } = &all[index.parse::<usize>().unwrap()];
        let time = |work: &dyn Fn()| {
            let start = Instant::now();
            work();
            start.elapsed()
        };
        let once = || assert!(std::hint::black_box(work()) > 0);
        let runs = (TURN.as_nanos() / time(&once).as_nanos()).max(1) as u32;
        let took = match threads.parse::<u32>().unwrap() {
            0 => (0..runs).map(|_| time(&once)).min().unwrap(),
            // The time for each of all the threads' runs, which is the inverse of their throughput.
            threads => {
                let (runs, warm) = (2 * runs, Barrier::new(threads as usize));
                let each = || {
                    once();
                    warm.wait();
                    time(&|| (0..runs).for_each(|_| once()))
                };
                std::thread::scope(|scope| {
                    let all: Vec<_> = (0..threads).map(|_| scope.spawn(each)).collect();
                    all.into_iter().map(|it| it.join().unwrap()).max().unwrap() / (runs * threads)
                })
            }
        };
        println!("{}", took.as_nanos() as f64 / *repeats as f64);
    }
}
