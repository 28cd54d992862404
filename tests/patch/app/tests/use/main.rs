//! Patched libraries in ordinary use. Settings and memory belong to the whole process, so these
//! tests take turns.

mod handles;
#[cfg(feature = "more")]
mod more;
mod settings;

use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use patched_app::{gunzip, gzip, read, resident_kib, text};
use wasmify_runtime::drop_in::Settings;

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    Settings::new().apply();
    Settings::new().apply_to("libz-sys");
    turn
}

#[test]
fn the_program_has_none_of_the_libraries_native_code() {
    let program = std::env::current_exe().unwrap();
    let symbols = Command::new("nm").arg(&program).output().unwrap().stdout;
    let symbols = String::from_utf8(symbols).unwrap();
    let names: Vec<_> = symbols.lines().filter_map(|line| line.split(' ').next_back()).collect();
    // The sandbox's own functions have a dot and a digest after the C name, as in `inflate.wasm1_..`.
    let names: Vec<_> = names.into_iter().filter(|name| !name.contains(".wasm")).collect();
    assert!(names.contains(&"main") && names.iter().any(|name| name.contains("flate2")));
    let prefixes = [
        "inflate", "deflate", "crc32", "adler32", "_tr_", "LZ4", "BZ2_", "ZSTD_", "HUF_", "WebP",
        "VP8",
    ];
    let native = names.iter().filter(|name| prefixes.iter().any(|it| name.starts_with(it)));
    assert_eq!(native.collect::<Vec<_>>(), [&""; 0]);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains("/libz.") && !maps.contains("/libbz2."));
}

#[test]
#[cfg_attr(not(feature = "more"), ignore = "it takes a minute without optimisation")]
fn a_hundred_thousand_streams_leave_memory_flat() {
    let _turn = turn();
    let plain = text(500);
    let packed = gzip(&plain).unwrap();
    let streams = |count| (0..count).for_each(|_| assert_eq!(gunzip(&packed).unwrap(), plain));
    streams(1000);
    let before = resident_kib();
    streams(100_000);
    let after = resident_kib();
    println!("resident: {before} KiB before 100,000 streams, {after} KiB after");
    assert!(after < before + 1024);
}

#[test]
fn a_stream_moves_between_threads() {
    let _turn = turn();
    let plain = text(100_000);
    let packed = gzip(&plain).unwrap();
    let mut state = (Decompress::new_gzip(15), Vec::with_capacity(plain.len()));
    for piece in packed.chunks(5000).map(<[u8]>::to_vec) {
        let step = move || {
            state.0.decompress_vec(&piece, &mut state.1, FlushDecompress::None).unwrap();
            state
        };
        state = std::thread::spawn(step).join().unwrap();
    }
    assert_eq!(state.1, plain);
}

/// Copying all that is left for each step would move 50 GB here.
#[test]
fn large_input_with_little_room_for_output() {
    let _turn = turn();
    let plain = text(8 << 20);
    let (mut stream, mut packed) = (Compress::new(Compression::fast(), false), Vec::new());
    let (mut room, mut status) = ([0; 256], Status::Ok);
    while status != Status::StreamEnd {
        let rest = &plain[stream.total_in() as usize..];
        status = stream.compress(rest, &mut room, FlushCompress::Finish).unwrap();
        packed.extend(&room[..stream.total_out() as usize - packed.len()]);
    }
    let decoder = flate2::bufread::DeflateDecoder::new(&packed[..]);
    assert!(read(std::io::BufReader::with_capacity(256, decoder)).unwrap() == plain);
}

#[test]
fn output_of_the_exact_size_ends_the_stream_in_one_call() {
    let _turn = turn();
    for len in [0, 1, 1000, 4086, 4089, 4096, 5000] {
        let (plain, mut packed) = (text(len), Vec::with_capacity(10_000));
        let mut stored = Compress::new(Compression::none(), true);
        stored.compress_vec(&plain, &mut packed, FlushCompress::Finish).unwrap();
        let (whole, mut stream, mut output) = (packed.len(), Decompress::new(true), vec![0; len]);
        packed.extend([1; 100_000]);
        let status = stream.decompress(&packed, &mut output, FlushDecompress::Finish).unwrap();
        assert_eq!((status, stream.total_in(), output), (Status::StreamEnd, whole as u64, plain));
    }
}
