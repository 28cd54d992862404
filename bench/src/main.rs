//! The benchmarks behind `scripts/bench`, which prepares their inputs.
//!
//!     wasmify-bench DATA_DIR REPORT_FILE [GROUP] [--json]
//!
//! Criterion writes to standard output, so the report goes to a file.

mod calls;
mod codecs;
mod direct;
mod native_images;
mod peers;
mod report;
mod timer;

use std::path::Path;

use timer::Timer;

type Group = fn(&mut Timer, &Path);

const GROUPS: [(&str, Group); 2] = [("codecs", codecs::run), ("calls", calls::run)];

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [data, report, options @ ..] = &*args else { panic!("run this through scripts/bench") };
    let wanted = options.iter().find(|option| *option != "--json");
    let mut timer = Timer::default();
    for (name, group) in
        GROUPS.into_iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == name))
    {
        timer.group = name;
        group(&mut timer, Path::new(data));
    }
    let json = options.iter().any(|option| option == "--json");
    std::fs::write(report, if json { report::json(&timer) } else { report::table(&timer) })
}
