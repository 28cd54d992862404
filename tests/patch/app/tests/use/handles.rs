//! More handles than there are slots, and what idle ones hold.

use std::mem::MaybeUninit;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use libz_sys::{Z_FINISH, Z_MEM_ERROR, Z_OK, Z_STREAM_END, Z_SYNC_FLUSH, z_stream};
use patched_app::{gunzip, gzip, resident_kib, text};
use wasmify_runtime::drop_in::Settings;

use super::turn;

/// Enough streams to park all that have been idle since before them.
pub fn crowd() -> Vec<Decompress> {
    (0..4200).map(|_| Decompress::new(false)).collect()
}

#[test]
fn parked_streams_go_on_where_they_were() {
    let _turn = turn();
    let open = |_| (Compress::new(Compression::default(), false), Decompress::new(false));
    let mut connections: Vec<_> = (0..2500).map(open).collect();
    for round in 0..2 {
        for (number, (to, from)) in connections.iter_mut().enumerate() {
            let message = format!("{number} says what the window remembers, says {number}");
            let (mut packed, mut plain) = (Vec::with_capacity(99), Vec::with_capacity(99));
            to.compress_vec(message.as_bytes(), &mut packed, FlushCompress::Sync).unwrap();
            from.decompress_vec(&packed, &mut plain, FlushDecompress::Sync).unwrap();
            assert_eq!(plain, message.as_bytes());
            assert_eq!(packed.len() < 20, round == 1, "the second message refers to the first");
        }
    }
    assert_eq!(gunzip(&gzip(b"unrelated").unwrap()).unwrap(), b"unrelated");
}

#[test]
fn parked_streams_count_against_the_limit_on_instances() {
    let _turn = turn();
    Settings::new().instances(4200).apply();
    let mut held = crowd();
    assert!(gzip(b"x").is_err());
    held.swap_remove(0);
    assert!(gzip(b"x").is_ok());
}

#[test]
fn an_idle_stream_does_not_keep_its_largest_call() {
    let _turn = turn();
    let (plain, mut output) = (vec![7; 100 << 20], vec![1; 100 << 20]);
    let (mut stream, mut packed) = (Decompress::new(false), Vec::with_capacity(1 << 20));
    let mut encoder = Compress::new(Compression::fast(), false);
    let before = resident_kib();
    encoder.compress_vec(&plain, &mut packed, FlushCompress::Finish).unwrap();
    stream.decompress(&packed, &mut output, FlushDecompress::None).unwrap();
    assert!(output == plain);
    assert!(resident_kib() < before + (20 << 10));
}

fn deflater(stream: &mut MaybeUninit<z_stream>, input: &[u8], output: &mut [u8]) -> *mut z_stream {
    let (stream, size) = (stream.as_mut_ptr(), size_of::<z_stream>() as _);
    unsafe {
        assert_eq!(libz_sys::deflateInit_(stream, 6, libz_sys::zlibVersion(), size), Z_OK);
        ((*stream).next_in, (*stream).avail_in) = (input.as_ptr().cast_mut(), input.len() as _);
        ((*stream).next_out, (*stream).avail_out) = (output.as_mut_ptr(), output.len() as _);
    }
    stream
}

#[test]
fn a_copied_stream_has_the_cursors_and_totals_of_its_source() {
    let _turn = turn();
    let (plain, mut packed) = (text(5000), vec![0; 5000]);
    let [mut source, mut copy] = [(); 2].map(|()| MaybeUninit::zeroed());
    let (source, copy) = (deflater(&mut source, &plain, &mut packed), copy.as_mut_ptr());
    unsafe {
        libz_sys::deflate(source, Z_SYNC_FLUSH);
        assert_eq!(libz_sys::deflateCopy(copy, source), Z_OK);
        assert_eq!(((*copy).total_in, (*copy).next_out), (5000, (*source).next_out));
        assert_eq!(libz_sys::deflateEnd(source), libz_sys::Z_DATA_ERROR);
        assert_eq!(libz_sys::deflate(copy, Z_FINISH), Z_STREAM_END);
        packed.truncate((*copy).total_out as usize);
        assert_eq!(libz_sys::deflateEnd(copy), Z_OK);
    }
    assert_eq!(patched_app::read(flate2::read::ZlibDecoder::new(&packed[..])).unwrap(), plain);
}

#[test]
fn a_lack_of_instances_is_the_library_s_lack_of_memory() {
    let _turn = turn();
    Settings::new().instances(0).apply();
    let mut stream = MaybeUninit::<z_stream>::zeroed();
    let (stream, size) = (stream.as_mut_ptr(), size_of::<z_stream>() as _);
    unsafe {
        assert_eq!(libz_sys::inflateInit_(stream, libz_sys::zlibVersion(), size), Z_OK);
        assert_eq!(libz_sys::inflate(stream, Z_FINISH), Z_MEM_ERROR);
        libz_sys::inflateEnd(stream);
    }
}
