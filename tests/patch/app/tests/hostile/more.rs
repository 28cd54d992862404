use std::io::{Read, Write};

use patched_app::{read, text, trick};

#[test]
fn totals_are_the_host_s_own() {
    let (mut stream, mut output) = (bzip2::Decompress::new(false), Vec::with_capacity(16));
    stream.decompress_vec(&trick('t'), &mut output).unwrap();
    assert_eq!((stream.total_out(), output.len()), (0, 0));
    assert!(stream.decompress_vec(&trick('c'), &mut output).is_err());
    assert!(output.is_empty());
}

#[test]
fn false_positions_are_errors() {
    for name in "cbHtz".chars() {
        assert!(zstd::decode_all(&trick(name)[..]).is_err(), "{name}");
    }
}

#[test]
fn a_context_comes_back_from_a_fault_with_its_dictionary() {
    let (plain, dictionary) = (text(2000), text(5000));
    let packed = zstd::bulk::Compressor::with_dictionary(3, &dictionary).unwrap().compress(&plain);
    let packed = packed.unwrap();
    assert!(zstd::decode_all(&packed[..]).is_err(), "the frame needs its dictionary");

    let mut context = zstd::zstd_safe::DCtx::create();
    context.load_dictionary(&dictionary).unwrap();
    let hostile = trick('t');
    assert!(zstd::Decoder::with_context(&hostile[..], &mut context).read(&mut [0; 8]).is_err());
    context.reset(zstd::zstd_safe::ResetDirective::SessionOnly).unwrap();
    assert_eq!(read(zstd::Decoder::with_context(&packed[..], &mut context)).unwrap(), plain);
}

#[test]
fn pixels_have_the_size_that_the_header_was_said_to_give() {
    let file = webp::Encoder::from_rgb(&text(32 * 32 * 3), 32, 32).encode_lossless().to_vec();
    assert_eq!(*webp::Decoder::new(&file).decode().unwrap(), text(32 * 32 * 3));
    for name in [b'p', b'P', b's'] {
        let hostile = [&file[..], &[0xEE, name]].concat();
        assert!(webp::BitstreamFeatures::new(&hostile).is_some());
        assert!(webp::Decoder::new(&hostile).decode().is_none());
    }
}

#[test]
fn a_wrapper_that_ignores_errors_does_not_hang() {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(&trick('z')).unwrap();
    // The encoder tries again when the panic drops it.
    let panic = std::thread::spawn(move || encoder.finish()).join().unwrap_err();
    assert!(panic.is::<wasmify_runtime::Fault>());
}

#[test]
fn a_buffer_that_a_failed_call_has_not_given_has_no_length() {
    let (config, first, second) = (webp::WebPConfig::new().unwrap(), text(192), [0; 192]);
    let encode = |loops| {
        let mut encoder = webp::AnimEncoder::new(8, 8, &config);
        encoder.set_loop_count(loops);
        encoder.add_frame(webp::AnimFrame::from_rgb(&first, 8, 8, 0));
        encoder.add_frame(webp::AnimFrame::from_rgb(&second, 8, 8, 100));
        encoder.try_encode().map_or(0, |file| file.len())
    };
    assert!(encode(12) > 0);
    assert_eq!(encode(13), 0);
}
