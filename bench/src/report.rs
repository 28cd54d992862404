//! The results, as JSON or as Markdown tables.

use serde_json::{Map, Value, json};

use crate::timer::{Row, Timer};

/// Geometric means of `codecs`, and the codecs that each leaves out. Snappy's baseline is slow.
const MEANS: [(&str, &[&str]); 2] = [
    ("geometric mean of the first six codecs", &["png", "jpeg"]),
    ("the same without snappy", &["png", "jpeg", "snappy"]),
];

fn machine() -> Value {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    json!({
        "cpu": cpu.map(|(_, name)| name),
        "cores": std::thread::available_parallelism().map_or(0, usize::from),
        "os": std::env::consts::OS,
        "arch": std::env::consts::ARCH,
    })
}

pub fn json(timer: &Timer) -> String {
    let row = |Row { group, name, variant, ns }: &Row| json!({ "group": group, "name": name, "variant": variant, "ns": ns });
    let rows: Vec<_> = timer.rows.iter().map(row).collect();
    let sizes: Map<_, _> =
        timer.sizes.iter().map(|(name, bytes)| ((*name).to_owned(), json!(bytes))).collect();
    format!("{:#}\n", json!({ "machine": machine(), "rows": rows, "bytes": sizes }))
}

/// A table for each group, with ratios to the first variant of each row.
pub fn table(timer: &Timer) -> String {
    let mut lines = vec![format!("Machine: {}", machine())];
    for group in timer.rows.chunk_by(|a, b| a.group == b.group) {
        let mut variants = Vec::new();
        for row in group {
            if !variants.contains(&row.variant) {
                variants.push(row.variant);
            }
        }
        lines.push(format!("\n| {} | {} |", group[0].group, variants.join(" | ")));
        lines.push("|---".repeat(variants.len() + 1) + "|");
        let works: Vec<_> = group.chunk_by(|a, b| a.name == b.name).collect();
        let ratio = |work: &[Row], variant: &str| {
            Some(work.iter().find(|row| row.variant == variant)?.ns / work[0].ns)
        };
        let mut line = |name: &str, cell: &dyn Fn(&str) -> Option<String>| {
            let cells: Vec<_> =
                variants.iter().map(|variant| cell(variant).unwrap_or_default()).collect();
            lines.push(format!("| {name} | {} |", cells.join(" | ")));
        };
        for work in &works {
            line(&work[0].name, &|variant| {
                let ratio = ratio(work, variant)?;
                let time = duration(ratio * work[0].ns);
                Some(if variant == work[0].variant {
                    time
                } else {
                    format!("{time} ({ratio:.2}x)")
                })
            });
        }
        for (label, left_out) in MEANS.into_iter().filter(|_| group[0].group == "codecs") {
            let counted =
                |work: &&&[Row]| !left_out.iter().any(|codec| work[0].name.starts_with(codec));
            line(label, &|variant| {
                let logs: Vec<_> = works
                    .iter()
                    .filter(counted)
                    .filter_map(|work| ratio(work, variant))
                    .map(f64::ln)
                    .collect();
                Some(format!("{:.2}x", (logs.iter().sum::<f64>() / logs.len() as f64).exp()))
            });
        }
    }
    lines.extend(timer.sizes.iter().map(|(name, bytes)| format!("\n{name}: {} KiB", bytes >> 10)));
    lines.join("\n") + "\n"
}

fn duration(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.1} ns"),
        ..1e6 => format!("{:.1} µs", ns / 1e3),
        _ => format!("{:.2} ms", ns / 1e6),
    }
}
