use std::io::Write;

use patched_app::{read, text};
use wasmify_runtime::drop_in::Settings;
use zstd::dict::{DecoderDictionary, EncoderDictionary};
use zstd::zstd_safe::CParameter;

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

/// After some uses, a new context starts from a snapshot that has the dictionary.
#[test]
fn a_new_context_for_each_message_gets_its_own_dictionary_and_settings() {
    let _turn = turn();
    let plain = text(300);
    let dictionaries = [text(20_000), vec![7; 500]].map(|it| EncoderDictionary::copy(&it, 3));
    let encode = |which: usize, checksum| {
        let mut encoder = zstd::bulk::Compressor::default();
        encoder.include_checksum(checksum).unwrap();
        encoder.set_prepared_dictionary(&dictionaries[which]).unwrap();
        encoder.compress(&plain).unwrap()
    };
    let all = || [encode(0, false), encode(0, true), encode(1, false)];
    let first = all();
    assert!(first[0].len() + 4 == first[1].len() && first[1].len() < first[2].len());
    (0..50).for_each(|_| assert_eq!(all(), first));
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

fn frames() -> [Vec<u8>; 2] {
    [10, 200].map(|shade| [shade, 0, 0, 255].repeat(16 * 16))
}

fn animation() -> Vec<u8> {
    let mut config = webp::WebPConfig::new().unwrap();
    config.lossless = 1;
    let frames = frames();
    let mut encoder = webp::AnimEncoder::new(16, 16, &config);
    for (frame, time) in frames.iter().zip([0, 100]) {
        encoder.add_frame(webp::AnimFrame::from_rgba(frame, 16, 16, time));
    }
    encoder.encode().to_vec()
}

#[test]
fn an_animation_goes_there_and_back() {
    let _turn = turn();
    let decoded = webp::AnimDecoder::new(&animation()).decode().unwrap();
    assert_eq!(decoded.into_iter().map(|it| it.get_image().to_vec()).collect::<Vec<_>>(), frames());
}

/// Copying all that is left for each frame would move 500 GB here.
#[test]
fn many_short_frames_and_then_long_ones() {
    let _turn = turn();
    let (short, long) = (b"one short record", text(1 << 20));
    let frames = [(&short[..], 20_000), (&long, 60)];
    let packed = frames.map(|(plain, count)| zstd::bulk::compress(plain, 1).unwrap().repeat(count));
    let plain = frames.map(|(plain, count)| plain.repeat(count)).concat();
    assert!(zstd::bulk::decompress(&packed.concat(), plain.len()).unwrap() == plain);

    let whole = zstd::zstd_safe::find_frame_compressed_size(&packed[1]).unwrap();
    assert_eq!(whole * 60, packed[1].len());
    assert!(zstd::zstd_safe::find_frame_compressed_size(&packed[1][..whole - 1]).is_err());
}

#[test]
fn workers_and_large_windows_give_valid_output() {
    let _turn = turn();
    let plain = text(3 << 20);
    for setting in [CParameter::NbWorkers(2), CParameter::WindowLog(30)] {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.set_parameter(setting).unwrap();
        encoder.write_all(&plain).unwrap();
        let packed = encoder.finish().unwrap();
        let mut decoder = zstd::Decoder::new(&packed[..]).unwrap();
        decoder.window_log_max(31).unwrap();
        assert!(read(decoder).unwrap() == plain);
    }

    let stream = xz2::stream::MtStreamBuilder::new().threads(2).preset(0).encoder().unwrap();
    let packed = read(xz2::read::XzEncoder::new_stream(&plain[..], stream)).unwrap();
    assert!(read(xz2::read::XzDecoder::new(&packed[..])).unwrap() == plain);
    assert!(xz2::stream::MtStreamBuilder::new().threads(0).encoder().is_err());
}

#[test]
fn rows_may_go_upwards() {
    let _turn = turn();
    let (rgb, mut file) = (text(3 * 16), std::ptr::null_mut());
    let last_row = rgb.as_ptr().wrapping_add(2 * 16);
    let len = unsafe { libwebp_sys::WebPEncodeLosslessRGB(last_row, 4, 3, -16, &mut file) };
    let decoded = webp::Decoder::new(unsafe { std::slice::from_raw_parts(file, len) }).decode();
    let rows: Vec<_> = rgb.chunks(16).rev().map(|row| &row[..12]).collect();
    assert_eq!(*decoded.unwrap(), rows.concat());
    unsafe { libwebp_sys::WebPFree(file.cast()) };

    // libwebp refuses rows that overlap without reading them.
    let nowhere = std::ptr::dangling();
    assert_eq!(unsafe { libwebp_sys::WebPEncodeLosslessRGB(nowhere, 4, 3, 4, &mut file) }, 0);
}

#[test]
fn an_animation_can_be_read_to_its_end_again_and_again() {
    use libwebp_sys::*;
    let _turn = turn();
    let file = animation();
    let data = WebPData { bytes: file.as_ptr(), size: file.len() };
    unsafe {
        let decoder = WebPAnimDecoderNewInternal(&data, std::ptr::null(), WebPGetDemuxABIVersion());
        WebPAnimDecoderGetInfo(decoder, &mut std::mem::zeroed());
        for _ in 0..1100 {
            let next =
                |_: &u32| WebPAnimDecoderGetNext(decoder, &mut std::ptr::null_mut(), &mut 0) != 0;
            assert_eq!((0..9).take_while(next).count(), 2);
            WebPAnimDecoderReset(decoder);
        }
        WebPAnimDecoderDelete(decoder);
    }
}

#[test]
fn a_corrupt_frame_gives_no_shorter_animation() {
    let _turn = turn();
    let mut file = animation();
    let last_frame = file.windows(4).rposition(|it| it == b"VP8L").unwrap();
    file[last_frame + 13..].fill(0xff);
    let decoded = std::thread::spawn(move || webp::AnimDecoder::new(&file).decode().is_ok()).join();
    assert!(decoded.unwrap_err().is::<wasmify_runtime::Fault>());
}
