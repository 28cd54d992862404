//! The results, in the forms that every group of `scripts/bench` has.

use crate::{VARIANTS, call, small, stateful};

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
    let mut lines = vec![format!("Machine: {}", machine())];
    let (shared, alone): (Vec<_>, Vec<_>) =
        rows.iter().partition(|(name, _)| name.contains(THREADS));
    let (calls, mut rest): (Vec<_>, Vec<_>) =
        alone.into_iter().partition(|it| it.0.starts_with(call::SHIM));
    let small = small::SIZES.map(|(suffix, _)| {
        (suffix, rest.extract_if(.., |(name, _)| name.ends_with(suffix)).collect::<Vec<_>>())
    });
    let jit = (", PCRE2's JIT", rest.extract_if(.., |it| it.0.ends_with(stateful::JIT)).collect());
    let is_stateful = |(name, _): &mut &Row| stateful::NAMES.iter().any(|it| name.starts_with(it));
    let stateful = (", stateful", rest.extract_if(.., is_stateful).collect());
    for (suffix, rows) in
        [("", rest), stateful, jit].into_iter().chain(small).filter(|it| !it.1.is_empty())
    {
        lines.push(head(&format!("drop-in{suffix}")));
        lines.extend(rows.iter().map(|row| line(row)));
        let logs = rows.iter().map(|(_, [plain, ours])| (ours / plain).ln());
        let mean = (logs.sum::<f64>() / rows.len() as f64).exp();
        lines.push(format!("| geometric mean | | {mean:.2}x |"));
    }
    if let [shim @ (_, [_, ours]), binding @ (_, [_, generated])] = calls[..] {
        lines.extend([head("drop-in, one call"), line(shim), line(binding)]);
        lines.push(format!("| the shim over the binding | | {:.2}x |", ours / generated));
    }
    lines.push(head("throughput of two threads over that of one"));
    for [(name, one), (_, two)] in shared.as_chunks().0 {
        let name = name.split_once(THREADS).unwrap().0;
        lines.push(format!("| {name} | {:.2}x | {:.2}x |", one[0] / two[0], one[1] / two[1]));
    }
    lines.join("\n") + "\n"
}

fn head(title: &str) -> String {
    format!("\n| {title} | {} |\n|---|---|---|", VARIANTS.join(" | "))
}

fn line((name, [plain, ours]): &Row) -> String {
    let (unit, size) = match plain.min(*ours) {
        ..20.0 => ("ns", 1.0),
        ..1e6 => ("µs", 1e3),
        _ => ("ms", 1e6),
    };
    let ratio = ours / plain;
    format!("| {name} | {:.2} {unit} | {:.2} {unit} ({ratio:.2}x) |", plain / size, ours / size)
}
