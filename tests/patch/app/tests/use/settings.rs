use std::sync::mpsc;
use std::time::Duration;

use flate2::{Decompress, FlushDecompress};
use patched_app::{gunzip, gzip, text, trick};
use wasmify_runtime::drop_in::{Settings, on_failure};
use wasmify_runtime::{ErrorKind, FaultKind};

use super::handles::crowd;
use super::turn;

const SECRET: &[u8] = b"the secret of another stream";

/// All the memory of the stream's instance.
fn echo(stream: &mut Decompress) -> Vec<u8> {
    let mut memory = Vec::new();
    loop {
        let request = [&[0xEE, b'e'][..], &(memory.len() as u32).to_le_bytes()].concat();
        // Large pieces would overwrite the start of the heap, where an earlier stream has been. The
        // 8 MiB of the C stack come before it.
        let mut piece = Vec::with_capacity(if memory.len() < 10 << 20 { 1 << 10 } else { 1 << 20 });
        stream.decompress_vec(&request, &mut piece, FlushDecompress::None).unwrap();
        if piece.is_empty() {
            return memory;
        }
        memory.extend(piece);
    }
}

fn has_secret(memory: &[u8]) -> bool {
    let pages = memory.chunks(1 << 16).filter(|page| **page != [0; 1 << 16]);
    pages.flat_map(|page| page.windows(SECRET.len())).any(|window| window == SECRET)
}

fn stream_with_secret() -> Decompress {
    let (packed, mut stream) = (gzip(&SECRET.repeat(100)).unwrap(), Decompress::new_gzip(15));
    stream.decompress(&packed[..packed.len() - 8], &mut [0; 5000], FlushDecompress::None).unwrap();
    stream
}

#[test]
fn a_guest_sees_no_byte_of_another_stream_unless_instances_are_reused() {
    let _turn = turn();
    let mut open = stream_with_secret();
    drop(stream_with_secret());
    let mut spies: Vec<_> = (0..3).map(|_| Decompress::new(false)).collect();
    assert!(!spies.iter_mut().any(|spy| has_secret(&echo(spy))));
    assert!(has_secret(&echo(&mut open)), "the echo shows a stream's own data");

    Settings::new().reuse(true).apply();
    drop(stream_with_secret());
    assert!(has_secret(&echo(&mut Decompress::new(false))));
}

#[test]
fn the_instances_that_a_thread_keeps_hold_nothing_of_its_earlier_streams() {
    let _turn = turn();
    // By now the thread's wipes rely on its count of page faults, which another thread escapes.
    (0..50).for_each(|_| drop(stream_with_secret()));
    let (packed, mut lent) = (gzip(&SECRET.repeat(9000)).unwrap(), Decompress::new_gzip(15));
    let fill = || lent.decompress(&packed, &mut [0; 100_000], FlushDecompress::None).unwrap();
    std::thread::scope(|scope| drop(scope.spawn(fill)));
    drop(lent);
    let mut spies: Vec<_> = (0..8).map(|_| Decompress::new(false)).collect();
    assert!(!spies.iter_mut().any(|spy| has_secret(&echo(spy))));
}

#[test]
fn parking_moves_no_byte_from_one_stream_to_another() {
    let _turn = turn();
    let (mut early_spy, mut open) = (Decompress::new(false), stream_with_secret());
    let mut crowd = crowd();
    assert!(has_secret(&echo(&mut open)), "it has its own data back");
    // Both get slots that other streams have had, and the first has been parked.
    drop(open);
    assert!(!has_secret(&echo(&mut early_spy)));
    assert!(!has_secret(&echo(crowd.last_mut().unwrap())));
}

#[test]
fn the_old_contents_of_an_output_stay_outside() {
    let _turn = turn();
    let (mut stream, mut output) = (Decompress::new_gzip(15), SECRET.repeat(100));
    stream.decompress(&gzip(b"x").unwrap(), &mut output, FlushDecompress::None).unwrap();
    assert!(!has_secret(&echo(&mut stream)));
}

#[test]
fn limits_end_a_call_and_the_hook_hears_why() {
    let _turn = turn();
    let (sender, heard) = mpsc::channel();
    on_failure(move |failure| {
        let fault = failure.error.fault().map(|fault| (fault.kind(), fault.message().to_owned()));
        let _ = sender.send((failure.krate, failure.function, fault));
    });
    let play = |name| {
        let result =
            Decompress::new(false).decompress(&trick(name), &mut [0], FlushDecompress::None);
        assert!(result.is_err());
        let (krate, function, fault) = heard.try_recv().unwrap();
        assert_eq!((krate, function), ("libz-sys", "inflate"));
        fault.unwrap()
    };
    let (kind, message) = play('g');
    assert_eq!(kind, FaultKind::MemoryLimit);
    assert!(message.ends_with(&format!("{}", 64 << 20)), "wasmify.toml sets the limit: {message}");
    assert_eq!(play('c').0, FaultKind::Corrupt);
    Settings::new().deadline(Duration::from_millis(50)).apply_to("libz-sys");
    assert_eq!(play('l').0, FaultKind::Timeout);
}

#[test]
fn the_caller_s_buffers_do_not_count_against_the_memory_limit() {
    let _turn = turn();
    Settings::new().memory(4 << 20).apply();
    let plain = vec![7; 32 << 20];
    let packed = lz4::block::compress(&plain, None, true).unwrap();
    assert!(lz4::block::decompress(&packed, None).unwrap() == plain);
}

#[test]
fn at_capacity_a_constructor_succeeds_and_the_first_operation_fails() {
    let _turn = turn();
    let packed = gzip(&text(100)).unwrap();
    let (sender, heard) = mpsc::channel();
    on_failure(move |failure| sender.send(failure.error.kind()).unwrap_or_default());
    Settings::new().instances(2).apply();

    let held = [Decompress::new(true), Decompress::new(true)];
    let (mut late, mut output) = (Decompress::new_gzip(15), Vec::with_capacity(200));
    assert!(late.decompress_vec(&packed, &mut output, FlushDecompress::None).is_err());
    assert_eq!(heard.try_iter().last(), Some(ErrorKind::Full));
    assert!(gunzip(&packed).is_err() && gzip(b"x").is_err());
    Decompress::new(true).reset(false);

    drop(held);
    late.decompress_vec(&packed, &mut output, FlushDecompress::None).unwrap();
    assert_eq!(output, text(100));
}
