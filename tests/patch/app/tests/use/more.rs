use std::io::Write;

use patched_app::{read, text};
use wasmify_runtime::drop_in::Settings;
use zstd::dict::{DecoderDictionary, EncoderDictionary};

use super::turn;

#[test]
fn threads_share_a_dictionary() {
    let _turn = turn();
    let (dictionary, plain) = (text(20_000), text(3000));
    let (encoding, decoding) =
        (EncoderDictionary::copy(&dictionary, 3), DecoderDictionary::copy(&dictionary));
    let round_trip = || {
        let mut encoder = zstd::Encoder::with_prepared_dictionary(Vec::new(), &encoding).unwrap();
        encoder.write_all(&plain).unwrap();
        let packed = encoder.finish().unwrap();
        assert!(packed.len() < 100, "the text is a part of the dictionary");
        let decoder = zstd::Decoder::with_prepared_dictionary(&packed[..], &decoding).unwrap();
        assert_eq!(read(decoder).unwrap(), plain);
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| (0..20).for_each(|_| round_trip()))))
    });
}

#[test]
fn at_capacity_settings_wait_for_the_first_operation() {
    let _turn = turn();
    Settings::new().instances(1).apply();
    let held = zstd::bulk::Decompressor::new().unwrap();
    let mut late = zstd::bulk::Compressor::with_dictionary(3, &text(5000)).unwrap();
    assert!(late.compress(&text(1000)).is_err());
    drop(held);
    assert!(late.compress(&text(1000)).unwrap().len() < 100, "it has its dictionary");
}

#[test]
fn an_animation_goes_there_and_back() {
    let _turn = turn();
    let mut config = webp::WebPConfig::new().unwrap();
    config.lossless = 1;
    let frames = [10, 200].map(|shade| [shade, 0, 0, 255].repeat(16 * 16));
    let mut encoder = webp::AnimEncoder::new(16, 16, &config);
    for (frame, time) in frames.iter().zip([0, 100]) {
        encoder.add_frame(webp::AnimFrame::from_rgba(frame, 16, 16, time));
    }
    let decoded = webp::AnimDecoder::new(&encoder.encode()).decode().unwrap();
    assert_eq!(decoded.into_iter().map(|it| it.get_image().to_vec()).collect::<Vec<_>>(), frames);
}
