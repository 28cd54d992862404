//! The results, in the forms that every group of `scripts/bench` has.

const VARIANTS: [&str; 3] = ["unsandboxed", "native", "cranelift"];

/// A job's nanoseconds in the order of `VARIANTS`, as far as those were run.
pub struct Row {
    name: &'static str,
    times: Vec<f64>,
}

impl Row {
    pub fn new(name: &'static str) -> Self {
        Self { name, times: Vec::new() }
    }

    pub fn keep_fastest(&mut self, times: &[f64]) {
        self.times.resize(times.len(), f64::INFINITY);
        self.times.iter_mut().zip(times).for_each(|(best, time)| *best = best.min(*time));
    }

    fn ratio(&self, variant: usize) -> f64 {
        self.times[variant] / self.times[0]
    }
}

pub fn write(rows: &[Row]) {
    let json = rows.iter().flat_map(|row| {
        let times = VARIANTS.iter().zip(&row.times);
        times.map(|(variant, ns)| rounds::row("libraries", row.name, variant, *ns))
    });
    rounds::report(&table(rows), &json.collect::<Vec<_>>(), &[]);
}

fn table(rows: &[Row]) -> String {
    let count = rows[0].times.len();
    let line = |name: &str, baseline: &str, cell: &dyn Fn(usize) -> String| {
        let cells: Vec<_> = (1..count).map(cell).collect();
        format!("| {name} | {baseline} | {} |\n", cells.join(" | "))
    };
    let mut table = line("libraries", VARIANTS[0], &|variant| VARIANTS[variant].to_owned());
    table += &format!("{}|\n", "|---".repeat(count + 1));
    for row in rows {
        let time = |variant: usize| format!("{:.2} ms", row.times[variant] / 1e6);
        let cell = |variant| format!("{} ({:.2}x)", time(variant), row.ratio(variant));
        table += &line(row.name, &time(0), &cell);
    }
    table += &line("geometric mean", "", &|variant| {
        let logs = rows.iter().map(|row| row.ratio(variant).ln());
        format!("{:.2}x", (logs.sum::<f64>() / rows.len() as f64).exp())
    });
    table += &line("worst row", "", &|variant| {
        let worst = rows.iter().max_by(|a, b| a.ratio(variant).total_cmp(&b.ratio(variant)));
        worst.map(|row| format!("{:.2}x, {}", row.ratio(variant), row.name)).unwrap_or_default()
    });
    table
}
