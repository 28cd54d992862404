//! What moves, a pipeline of sandboxes and a vault's seals cost.
//!
//!     wasmify-bench-exchange DATA_DIR REPORT_FILE [--json]

mod moves;
mod pipeline;
#[path = "../../src/report.rs"]
mod report;
mod seals;
#[allow(dead_code, reason = "the other groups use the rest")]
#[path = "../../src/timer.rs"]
mod timer;

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [_, report, options @ ..] = &*args else { panic!("run this through scripts/bench") };
    let mut timer = timer::Timer { group: "exchange", ..Default::default() };
    let summary = [moves::run(&mut timer), pipeline::run(&mut timer)].concat();
    seals::run(&mut timer);
    let json = options.iter().any(|option| option == "--json");
    std::fs::write(
        report,
        if json { report::json(&timer) } else { report::table(&timer) + &summary },
    )
}
