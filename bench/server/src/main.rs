//! Loads each example server over loopback: with no sandbox, and on each back end.
//!
//!     wasmify-bench-server DATA_DIR REPORT_FILE [--json]

#[path = "../../../examples/servers/tests/servers/client.rs"]
mod client;
#[path = "../../src/report.rs"]
mod report;
#[allow(dead_code, reason = "this group has a clock of its own")]
#[path = "../../src/timer.rs"]
mod timer;

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use client::Server;
use timer::Timer;

/// Each variant's name, and what follows the server's in the name of its program.
const VARIANTS: [(&str, &str); 3] =
    [("unsandboxed", "-unsandboxed"), ("cranelift", "-cranelift"), ("native", "")];
const CONNECTIONS: usize = 8;
/// The variants take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(600);

/// One round of one variant. Times are in nanoseconds.
struct Round {
    per_request: f64,
    /// The server's own, for each request.
    cpu: f64,
    /// Sorted.
    latencies: Vec<f64>,
}

fn main() -> std::io::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [data, report, options @ ..] = &*args else { panic!("run this through scripts/bench") };
    let read = |name| fs::read(Path::new(data).join(name));
    let (text, png, jpeg) = (read("text")?, read("astronaut.png")?, read("rocket.jpg")?);
    let (_, webp) = start("images", "-unsandboxed").post("/thumbnail?size=512", &png);

    let mut timer = Timer { group: "server", ..Timer::default() };
    let mut summary = String::from(
        "\n| throughput | unsandboxed | its codec's share of CPU time | cranelift | native |\n|---|---|---|---|---|\n",
    );
    for (name, program, path, body) in [
        ("compress 16 KiB", "compression", "/pro/compress", &text[..16 << 10]),
        ("compress 128 KiB", "compression", "/pro/compress", &text[..128 << 10]),
        ("thumbnail of a PNG", "images", "/thumbnail", &png),
        ("thumbnail of a WebP", "images", "/thumbnail", &webp),
        ("thumbnail of a JPEG", "images", "/thumbnail", &jpeg),
    ] {
        let servers = VARIANTS.map(|(_, suffix)| start(program, suffix));
        let mut rounds = VARIANTS.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            servers
                .iter()
                .zip(&mut rounds)
                .for_each(|(server, all)| all.push(load(server, path, body)));
        }
        let share = servers[0].metric("codec_nanoseconds") as f64 / cpu_time(&servers[0]);
        // Other work on the machine only ever adds time.
        for ((variant, _), all) in VARIANTS.iter().zip(&rounds) {
            let least = all.iter().map(|round| round.cpu).fold(f64::INFINITY, f64::min);
            timer.record(&format!("{name}, CPU time of the server"), variant, least);
        }
        let best = rounds.map(|all| {
            all.into_iter().min_by(|a, b| a.per_request.total_cmp(&b.per_request)).unwrap()
        });
        for (figure, part) in [("per request", None), ("p50", Some(50)), ("p99", Some(99))] {
            for ((variant, _), Round { per_request, latencies, .. }) in VARIANTS.iter().zip(&best) {
                let ns = part.map_or(*per_request, |part| latencies[latencies.len() * part / 100]);
                timer.record(&format!("{name}, {figure}"), variant, ns);
            }
        }
        let [plain, cranelift, native] = best.map(|round| 1e9 / round.per_request);
        let [share, cranelift, native] =
            [share, cranelift / plain, native / plain].map(|part| part * 100.0);
        writeln!(
            summary,
            "| {name} | {plain:.0}/s | {share:.0}% | {cranelift:.0}% | {native:.0}% |"
        )
        .unwrap();
    }
    let json = options.iter().any(|option| option == "--json");
    fs::write(report, if json { report::json(&timer) } else { report::table(&timer) + &summary })
}

/// The servers lie beside this program.
fn start(program: &str, suffix: &str) -> Server {
    Server::start(
        std::env::current_exe().unwrap().with_file_name(format!("{program}{suffix}")),
        &[],
    )
}

/// Each connection sends its next request when it has the last answer, and checks every one.
fn load(server: &Server, path: &str, body: &[u8]) -> Round {
    let expected = server.post(path, body);
    assert_eq!(expected.0, 200);
    let (cpu_before, start) = (cpu_time(server), Instant::now());
    let client = || {
        let (mut connection, mut latencies) = (server.connect(), Vec::new());
        while start.elapsed() < ROUND {
            let sent = Instant::now();
            assert!(connection.post(path, body) == expected);
            latencies.push(sent.elapsed().as_nanos() as f64);
        }
        latencies
    };
    let mut latencies: Vec<_> = thread::scope(|scope| {
        let clients = [(); CONNECTIONS].map(|()| scope.spawn(client));
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let per_request = start.elapsed().as_nanos() as f64 / latencies.len() as f64;
    let cpu = (cpu_time(server) - cpu_before) / latencies.len() as f64;
    latencies.sort_by(f64::total_cmp);
    Round { per_request, cpu, latencies }
}

/// In nanoseconds, the kernel's part included.
fn cpu_time(server: &Server) -> f64 {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: these write only to their last arguments.
    unsafe {
        assert_eq!(libc::clock_getcpuclockid(server.process.id().cast_signed(), &mut clock), 0);
        assert_eq!(libc::clock_gettime(clock, &mut time), 0);
    }
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}
