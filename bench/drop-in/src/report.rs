//! The results, in the forms that every group of `scripts/bench` has.

use crate::VARIANTS;

/// A piece of work, and its nanoseconds in each variant.
pub type Row = (String, [f64; VARIANTS.len()]);

const THREADS: &str = ", threads: ";

pub fn threaded(name: &str, threads: u32) -> String {
    format!("{name}{THREADS}{threads}")
}

fn machine() -> String {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (cpu, cores) = (cpu.unwrap_or_default().1, std::thread::available_parallelism().unwrap());
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    format!(r#"{{"arch":{arch:?},"cores":{cores},"cpu":{cpu:?},"os":{os:?}}}"#)
}

pub fn json(rows: &[Row]) -> String {
    let rows = rows.iter().flat_map(|(name, times)| {
        VARIANTS.iter().zip(times).map(move |(variant, ns)| {
            format!(r#"{{"group":"drop-in","name":{name:?},"variant":{variant:?},"ns":{ns}}}"#)
        })
    });
    let rows = rows.collect::<Vec<_>>().join(",\n");
    format!("{{\"machine\":{},\"bytes\":{{}},\"rows\":[\n{rows}]}}\n", machine())
}

pub fn table(rows: &[Row]) -> String {
    let head = |title| format!("\n| {title} | {} |\n|---|---|---|", VARIANTS.join(" | "));
    let mut lines = vec![format!("Machine: {}", machine()), head("drop-in")];
    let (shared, alone): (Vec<_>, Vec<_>) =
        rows.iter().partition(|(name, _)| name.contains(THREADS));
    for (name, [plain, ours]) in &alone {
        lines.push(format!(
            "| {name} | {:.2} ms | {:.2} ms ({:.2}x) |",
            plain / 1e6,
            ours / 1e6,
            ours / plain
        ));
    }
    let logs = alone.iter().map(|(_, [plain, ours])| (ours / plain).ln());
    lines.push(format!(
        "| geometric mean | | {:.2}x |",
        (logs.sum::<f64>() / alone.len() as f64).exp()
    ));
    lines.push(head("throughput of two threads over that of one"));
    for [(name, one), (_, two)] in shared.as_chunks().0 {
        let name = name.split_once(THREADS).unwrap().0;
        lines.push(format!("| {name} | {:.2}x | {:.2}x |", one[0] / two[0], one[1] / two[1]));
    }
    lines.join("\n") + "\n"
}
