//! Libraries that lie, called through unmodified wrappers. scripts/test-patch runs this under
//! valgrind too.

#[cfg(feature = "more")]
mod more;

use std::io::Write;

use flate2::bufread::DeflateDecoder;
use flate2::{Decompress, FlushDecompress};
use patched_app::{gunzip, gzip, read, text, trick};

#[test]
fn false_counts_cursors_pointers_strings_and_codes_are_errors() {
    for name in "cbopPmMurt".chars() {
        let error = read(DeflateDecoder::new(&trick(name)[..])).expect_err(&name.to_string());
        assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput);

        let (mut stream, mut output) = (Decompress::new(false), Vec::with_capacity(64));
        let error = stream.decompress_vec(&trick(name), &mut output, FlushDecompress::None);
        assert!(error.unwrap_err().message().unwrap().starts_with("sandbox fault"), "{name}");
        assert_eq!((stream.total_in(), stream.total_out(), output.len()), (0, 0, 0));
    }
}

#[test]
fn a_message_is_always_text() {
    let error = Decompress::new(false).decompress(&trick('x'), &mut [0], FlushDecompress::None);
    assert_eq!(error.unwrap_err().message(), Some("\u{fffd}\u{fffd}"));
}

#[test]
fn a_library_that_never_makes_progress_does_not_hang_its_caller() {
    for name in ['z', 'f'] {
        assert!(read(DeflateDecoder::new(&trick(name)[..])).is_err(), "{name}");
        let mut writer = flate2::write::DeflateDecoder::new(Vec::new());
        assert!(writer.write_all(&trick(name)).is_err(), "{name}");
    }
}

#[test]
fn output_that_is_claimed_and_not_written_is_initialised() {
    let mut output = Vec::with_capacity(4096);
    Decompress::new(false).decompress_vec(&trick('n'), &mut output, FlushDecompress::None).unwrap();
    assert_eq!(output.len(), 4096);
    // Valgrind would see this depend on an uninitialised byte.
    assert!(output.iter().filter(|byte| **byte == 0).count() > 4000);
}

#[test]
fn only_reported_output_is_written() {
    let (mut output, packed) = ([7; 64], gzip(b"abc").unwrap());
    Decompress::new_gzip(15).decompress(&packed, &mut output, FlushDecompress::Finish).unwrap();
    assert_eq!(output[..], [&b"abc"[..], &[7; 61]].concat());
}

#[test]
fn a_dead_stream_fails_until_it_is_reset_and_others_go_on() {
    let (plain, mut output) = (text(1000), [0; 2000]);
    let packed = gzip(&plain).unwrap();
    let (mut dead, mut other) = (Decompress::new(false), Decompress::new(false));
    let deflated = &packed[10..];
    other.decompress(&deflated[..100], &mut output, FlushDecompress::None).unwrap();

    assert!(dead.decompress(&trick('t'), &mut [0; 8], FlushDecompress::None).is_err());
    assert!(dead.decompress(deflated, &mut [0; 8], FlushDecompress::None).is_err());
    let done = other.total_out() as usize;
    other.decompress(&deflated[100..], &mut output[done..], FlushDecompress::None).unwrap();
    assert_eq!(output[..1000], plain);

    dead.reset(false);
    let mut output = Vec::with_capacity(2000);
    dead.decompress_vec(deflated, &mut output, FlushDecompress::Finish).unwrap();
    assert_eq!(output, plain);
    assert_eq!(gunzip(&packed).unwrap(), plain);
}

#[test]
fn a_count_that_a_wrapper_would_take_for_a_length_is_checked() {
    for name in ['c', 'h', 'H'] {
        let mut encoder = lz4::EncoderBuilder::new().build(Vec::new()).unwrap();
        assert!(encoder.write_all(&trick(name)).is_err(), "{name}");
    }
    assert!(lz4::block::decompress(&trick('c'), Some(100)).is_err());
    let packed = lz4::block::compress(b"still works", None, true).unwrap();
    assert_eq!(lz4::block::decompress(&packed, None).unwrap(), b"still works");
}
