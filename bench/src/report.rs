//! The results, as JSON or as Markdown tables.

use serde_json::{Map, Value, json};

use crate::timer::{Row, Timer};

/// Geometric means of `codecs`, and the codecs that each leaves out. The peers run only the first six.
const MEANS: [(&str, &[&str]); 3] = [
    ("geometric mean", &[]),
    ("the same of the first six codecs", &["png", "jpeg"]),
    ("the same without snappy and png", &["png", "snappy"]),
];

/// The end of the name of a row of `codecs` that repeats the one before it. The table only sums
/// these up.
pub const WITH_DEADLINE: &str = ", with a deadline";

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
        let is_codecs = group[0].group == "codecs";
        let mut works: Vec<_> = group.chunk_by(|a, b| a.name == b.name).collect();
        works.retain(|work| !(is_codecs && work[0].name.ends_with(WITH_DEADLINE)));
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
        for (label, left_out) in MEANS.into_iter().filter(|_| is_codecs) {
            let counted =
                |work: &&&[Row]| !left_out.iter().any(|codec| work[0].name.starts_with(codec));
            line(label, &|variant| {
                let ratios = works.iter().filter(counted).map(|work| ratio(work, variant));
                Some(format!("{:.2}x", geometric_mean(ratios.collect::<Option<_>>()?)?))
            });
        }
        if is_codecs {
            lines.extend(native_summary(group));
        }
    }
    lines.extend(timer.sizes.iter().map(|(name, bytes)| format!("\n{name}: {} KiB", bytes >> 10)));
    lines.join("\n") + "\n"
}

/// How the native back end compares with wasm2c, and with itself under a deadline.
fn native_summary(rows: &[Row]) -> Vec<String> {
    let against = |suffix: &str, variant: &str| {
        let ratio = |ours: &Row| {
            let name = format!("{}{suffix}", ours.name);
            Some(ours.ns / rows.iter().find(|row| row.name == name && row.variant == variant)?.ns)
        };
        geometric_mean(
            rows.iter().filter(|row| row.variant == "native").filter_map(ratio).collect(),
        )
    };
    let peer = against("", "wasm2c").map_or("wasm2c was not run".to_owned(), |ratio| {
        format!("native takes {ratio:.3} times as long as wasm2c")
    });
    let deadline = against(WITH_DEADLINE, "native").map(|ratio| {
        format!("with a deadline it takes {:.3} times as long as without", 1.0 / ratio)
    });
    [peer].into_iter().chain(deadline).map(|line| format!("\n{line}")).collect()
}

fn geometric_mean(ratios: Vec<f64>) -> Option<f64> {
    let logs = ratios.iter().map(|ratio| ratio.ln());
    (!ratios.is_empty()).then(|| (logs.sum::<f64>() / ratios.len() as f64).exp())
}

fn duration(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{ns:.1} ns"),
        ..1e6 => format!("{:.1} µs", ns / 1e3),
        _ => format!("{:.2} ms", ns / 1e6),
    }
}
