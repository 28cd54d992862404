//! Rust crates and collections, with and without a sandbox on the native back end.

mod inputs;
mod plain;
mod sandboxed;

use std::process::Command;

use sandboxed::inside;

const SIZES: [(&str, usize); 2] = [("256 B", 256), ("1 MiB", 1 << 20)];
const VARIANTS: [&str; 2] = ["unsandboxed", "native"];
const ADDRESS: &str = r"[a-z0-9]+@[a-z]+\.[a-z]{2,4}";

/// Given a size, it times both variants. Given a variant too, it runs that once.
type Work = fn(usize, Option<usize>) -> [f64; 2];

macro_rules! work {
    ($function:ident, $input:ident) => {
        |size, only| {
            let input = inputs::$input(size);
            measure(only, || plain::$function(&input), || inside::$function(&input))
        }
    };
}

const WORK: [(&str, Work); 11] = [
    ("base64: encode", work!(base64, data)),
    ("bytes: frame numbers", work!(bytes, numbers)),
    ("byteorder: read 24-bit samples", work!(byteorder, data)),
    ("json: parse and print", work!(json, document)),
    ("image: decode a PNG and halve it", work!(image, png)),
    ("regex: find addresses", |size, only| {
        let (text, here, there) =
            (inputs::text(size), std::cell::OnceCell::new(), std::cell::OnceCell::new());
        measure(
            only,
            || plain::regex(here.get_or_init(|| regex::Regex::new(ADDRESS).unwrap()), &text),
            || inside::regex(there.get_or_init(|| inside::pattern(ADDRESS)), &text),
        )
    }),
    ("Vec: sort and dedup", work!(vec, numbers)),
    ("String: capitalise each word", work!(string, text)),
    ("LinkedList: push at both ends", work!(linked_list, numbers)),
    ("VecDeque: sliding maximum", work!(vec_deque, numbers)),
    ("BTreeMap: count words", work!(btree_map, text)),
];

fn measure<T: PartialEq>(
    only: Option<usize>,
    plain: impl Fn() -> T,
    inside: impl Fn() -> T,
) -> [f64; 2] {
    if let Some(variant) = only {
        std::hint::black_box([&plain as &dyn Fn() -> T, &inside][variant]());
        return [0.0; 2];
    }
    assert!(plain() == inside(), "the variants disagree");
    rounds::compare(plain, inside)
}

/// The peak resident memory of a process that makes the large input and one call, in KiB.
fn peak(work: usize, variant: usize) -> u64 {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--peak", &work.to_string(), &variant.to_string()]).output().unwrap();
    let status = String::from_utf8(output.stdout).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, work, variant] = &*args
        && flag == "--peak"
    {
        WORK[work.parse::<usize>().unwrap()].1(SIZES[1].1, variant.parse().ok());
        return print!("{}", std::fs::read_to_string("/proc/self/status").unwrap());
    }
    let (mut rows, mut bytes, mut table, mut logs) =
        (Vec::new(), Vec::new(), String::new(), [0.0; 3]);
    for (index, (name, work)) in WORK.into_iter().enumerate() {
        table += &format!("| {name} ");
        for ((size, len), log) in SIZES.into_iter().zip(&mut logs) {
            let times = work(len, None);
            rows.extend([0, 1].map(|it| {
                rounds::row("rust", &format!("{name}, {size}"), VARIANTS[it], times[it])
            }));
            table += &format!("| {:.2} µs | {:.2}x ", times[0] / 1e3, times[1] / times[0]);
            *log += (times[1] / times[0]).ln();
        }
        let peaks = [0, 1].map(|variant| peak(index, variant));
        bytes.extend([0, 1].map(|it| {
            format!(r#""peak memory of {name}, {}": {}"#, VARIANTS[it], peaks[it] << 10)
        }));
        table += &format!("| {} KiB | {} KiB |\n", peaks[0], peaks[1]);
        logs[2] += (peaks[1] as f64 / peaks[0] as f64).ln();
    }
    let [small, large, memory] = logs.map(|sum| (sum / WORK.len() as f64).exp());
    let head = "| rust | 256 B | native | 1 MiB | native | peak memory | native |";
    let means = format!("| geometric mean | | {small:.2}x | | {large:.2}x | | {memory:.2}x |");
    rounds::report(&format!("{head}\n{}|\n{table}{means}\n", "|---".repeat(7)), &rows, &bytes);
}
