//! What instances cost: to start, to take from a pool, and to keep.
//!
//!     wasmify-bench-instances DATA_DIR REPORT_FILE [--json]

mod crowd;
#[allow(dead_code, reason = "the other groups use the rest")]
#[path = "../../src/direct.rs"]
mod direct;
mod keys;
mod pools;
mod process;
#[path = "../../src/report.rs"]
mod report;
mod starts;
#[path = "../../src/timer.rs"]
mod timer;

use std::path::Path;

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args == [process::FLAG] {
        return process::serve();
    }
    let [data, report, options @ ..] = &*args else { panic!("run this through scripts/bench") };
    let mut timer = timer::Timer { group: "instances", ..Default::default() };
    pools::run(&mut timer);
    keys::run(&mut timer);
    starts::run(&mut timer, Path::new(data));
    crowd::run(&mut timer);
    let json = options.iter().any(|option| option == "--json");
    std::fs::write(report, if json { report::json(&timer) } else { report::table(&timer) })
}
