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

#[test]
fn the_pipeline_forwards_sound_packets_and_outlives_a_crash() {
    use packets::traffic::checksum;
    let program = env!("CARGO_BIN_EXE_pipeline");
    let capture = run(program, &["--sample"], b"").stdout;
    let [enforced, trusting] = [&[][..], &["--trusting"]].map(|args| run(program, args, &capture));
    assert!(enforced.status.success() && enforced == trusting);
    let report = String::from_utf8(enforced.stderr).unwrap();
    assert!(
        report.starts_with("restarting nat: sandbox fault") && report.contains("32 lost"),
        "{report}"
    );

    let (mut output, mut backends) =
        (pcap_file::pcap::PcapReader::new(&*enforced.stdout).unwrap(), vec![]);
    while let Some(packet) = output.next_packet() {
        let packet = packet.unwrap();
        let (ip, transport) = packet.data[14..].split_at(20);
        let pseudo = [&ip[12..], &[0, ip[9]], &(transport.len() as u16).to_be_bytes(), transport];
        assert_eq!((checksum(ip), checksum(&pseudo.concat())), ([0; 2], [0; 2]));
        assert_eq!((ip[8], &ip[12..19]), (63, &[203, 0, 113, 1, 10, 9, 0][..]));
        assert_ne!(transport[2..4], [0, 23]);
        let payload = format!("payload {:010}, and some more", packet.timestamp.as_micros());
        assert!(transport.ends_with(payload.as_bytes()));
        backends.push(ip[19]);
    }
    assert!((8800..9100).contains(&backends.len()), "{}", backends.len());
    assert!((1..=16).all(|backend| backends.contains(&backend)));
}

#[test]
fn convert_hands_a_large_picture_to_the_encoder() {
    let colour = |at: u32| {
        [
            (at / 700) as u8,
            (at * at.count_ones() / 9000) as u8,
            (at % 1500 / 90) as u8,
            255 - (at / 500_000) as u8,
        ]
    };
    let pixels: Vec<_> = (0..1500 * 1000).flat_map(colour).collect();
    let webp = libwebp_sandbox::encode_lossless_rgba(&pixels, 1500, 1000, 6000).unwrap();
    let (header, decoded) =
        qoi::decode_to_vec(run(env!("CARGO_BIN_EXE_convert"), &[], &webp).stdout).unwrap();
    assert!((header.width, header.height) == (1500, 1000) && decoded == pixels);
    let refused = run(env!("CARGO_BIN_EXE_convert"), &[], &webp[..webp.len() / 2]);
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(1), 0));
}

#[test]
fn a_key_leaks_from_the_heap_and_not_from_a_vault() {
    let stdout = String::from_utf8(run(env!("CARGO_BIN_EXE_vault"), &[], b"").stdout).unwrap();
    let (heap, vault) = stdout.split_once('\n').unwrap();
    assert_eq!(heap, "heap: the attacker gets swordfish-4711!!");
    assert!(
        vault.starts_with("vault: the read is stopped") && vault.contains("SIGSEGV"),
        "{vault}"
    );
}
