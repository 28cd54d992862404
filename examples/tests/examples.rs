//! Runs each example as a user would.

use std::io::Write;
use std::process::{Command, Output, Stdio};

fn run(program: &str, args: &[&str], input: &[u8]) -> Output {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

#[test]
fn the_readme_shows_the_roundtrip_example() {
    assert!(include_str!("../../README.md").contains(include_str!("../src/bin/roundtrip.rs")));
    let stdout = String::from_utf8(run(env!("CARGO_BIN_EXE_roundtrip"), &[], b"").stdout).unwrap();
    let len = include_bytes!("../Cargo.toml").len();
    assert!(
        stdout.starts_with(&format!("{len} bytes")) && stdout.ends_with(&format!(" {len}\n")),
        "{stdout}"
    );
}

#[test]
fn compress_streams_both_ways_and_notices_a_cut() {
    let program = env!("CARGO_BIN_EXE_compress");
    let large = std::fs::read(program).unwrap();
    for plain in [&large[..3_000_000], &[0; 1 << 20], b""] {
        let packed = run(program, &[], plain);
        assert!(packed.status.success());
        assert!(zstd_sandbox::decompress(&packed.stdout, plain.len()).unwrap() == plain);
        let unpacked = run(program, &["-d"], &packed.stdout);
        assert!(unpacked.status.success() && unpacked.stdout == plain);
        assert!(!run(program, &["-d"], &packed.stdout[..packed.stdout.len() - 1]).status.success());
    }
}

#[test]
fn webp_writes_the_pixels_of_a_picture() {
    let picture = libwebp_sandbox::encode_lossless_rgb(&[255, 0, 0, 0, 0, 255], 2, 1, 6).unwrap();
    let bmp = run(env!("CARGO_BIN_EXE_webp"), &[], &picture).stdout;
    assert_eq!((&bmp[..3], &bmp[54..]), (&b"BM\x3e"[..], &[0, 0, 255, 255, 255, 0, 0, 255][..]));
    let refused = run(env!("CARGO_BIN_EXE_webp"), &[], b"RIFF");
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(1), 0));
}

#[test]
fn each_bug_harms_a_plain_process_and_not_one_with_a_sandbox() {
    let output = run(env!("CARGO_BIN_EXE_bugs"), &[], b"");
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}");
    let harm = ["the process died", "the process hung", "HACKED"];
    assert_eq!(
        stdout.lines().filter(|line| harm.iter().any(|harm| line.contains(harm))).count(),
        6,
        "{stdout}"
    );
    for fault in ["out of bounds", "function pointer", "deadline", "the limit is"] {
        assert!(stdout.contains(fault), "{fault}: {stdout}");
    }
}
