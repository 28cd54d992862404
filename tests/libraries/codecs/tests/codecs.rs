//! Data goes both ways between each sandboxed library and its native build.

#![forbid(unsafe_code)]

use native_codecs as native;
use zstd_sandbox::{ErrorKind, Result};

type NativeCodec = fn(&[u8], &mut [u8]) -> usize;

const MAX: usize = 1 << 20;

/// Text, runs, short repeats and noise, which between them reach a codec's fast and slow paths.
fn sample() -> Vec<u8> {
    let mut data = include_bytes!("../../../../Cargo.lock").to_vec();
    let mut state = 1u32;
    let mut random = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as usize
    };
    while data.len() < 400_000 {
        let (longest, distance) = (1 << (random() % 9), 1 + random() % (1 << (random() % 15)));
        (0..random() % 24).for_each(|_| data.push(random() as u8));
        (0..random() % longest).for_each(|_| data.push(data[data.len() - distance]));
    }
    data
}

fn natively(codec: NativeCodec, src: &[u8]) -> Vec<u8> {
    let mut dst = vec![0; MAX];
    let len = codec(src, &mut dst);
    dst[..len].to_vec()
}

fn both_ways(
    encode: impl Fn(&[u8]) -> Result<Vec<u8>>,
    decode: impl Fn(&[u8], usize) -> Result<Vec<u8>>,
    [native_encode, native_decode]: [NativeCodec; 2],
    too_long: ErrorKind,
) -> Result<()> {
    let sample = sample();
    for len in [0, 1, 13, 70_000, sample.len()] {
        let plain = &sample[sample.len() - len..];
        assert!(natively(native_decode, &encode(plain)?) == plain, "encoding {len} bytes");
        assert!(decode(&natively(native_encode, plain), len)? == plain, "decoding {len} bytes");
    }
    let packed = natively(native_encode, &sample);
    assert!(encode(&sample)?.len() < packed.len() * 102 / 100);
    assert_eq!(decode(&packed, sample.len() - 1).unwrap_err().kind(), too_long);
    assert_eq!(decode(&packed[..packed.len() / 2], MAX).unwrap_err().kind(), ErrorKind::Library);
    Ok(())
}

#[test]
fn zlib() -> Result<()> {
    let encode = |plain: &[u8]| libz_sandbox::compress(plain, native::ZLIB_LEVEL);
    both_ways(
        encode,
        libz_sandbox::decompress,
        [native::zlib_encode, native::zlib_decode],
        ErrorKind::Limit,
    )
}

#[test]
fn zstd() -> Result<()> {
    let encode = |plain: &[u8]| zstd_sandbox::compress(plain, native::ZSTD_LEVEL);
    both_ways(
        encode,
        zstd_sandbox::decompress,
        [native::zstd_encode, native::zstd_decode],
        ErrorKind::Limit,
    )
}

#[test]
fn zstd_at_other_levels() -> Result<()> {
    let sample = sample();
    for level in [-5, 1, 5, 9, 13, 19] {
        let packed = zstd_sandbox::compress(&sample, level)?;
        assert!(natively(native::zstd_decode, &packed) == sample, "level {level}");
        assert!(zstd_sandbox::decompress(&packed, MAX)? == sample, "level {level}");
    }
    Ok(())
}

#[test]
fn lz4() -> Result<()> {
    let native = [native::lz4_encode, native::lz4_decode];
    both_ways(
        lz4_sandbox::compress_block,
        lz4_sandbox::decompress_block,
        native,
        ErrorKind::Library,
    )
}

#[test]
fn bzip2() -> Result<()> {
    let encode = |plain: &[u8]| bzip2_sandbox::compress(plain, native::BZIP2_LEVEL);
    both_ways(
        encode,
        bzip2_sandbox::decompress,
        [native::bzip2_encode, native::bzip2_decode],
        ErrorKind::Limit,
    )
}

#[test]
fn snappy() -> Result<()> {
    let native = [native::snappy_encode, native::snappy_decode];
    both_ways(
        snappy_src_sandbox::compress,
        snappy_src_sandbox::decompress,
        native,
        ErrorKind::Limit,
    )
}

#[test]
fn webp() -> Result<()> {
    let (width, height) = (161, 97);
    let rgb = &sample()[..width * height * 3];
    let (w, h) = (width as i32, height as i32);

    let lossless = libwebp_sandbox::encode_lossless_rgb(rgb, w, h, w * 3)?;
    assert!(native::webp_decode(&lossless, |pixels| pixels == rgb));
    assert!(libwebp_sandbox::decode_rgb(&lossless, MAX)?.0 == rgb);

    let lossy = native::webp_encode(rgb, width, <[u8]>::to_vec);
    assert!(libwebp_sandbox::encode_rgb(rgb, w, h, w * 3, native::WEBP_QUALITY)? == lossy);
    assert!(
        libwebp_sandbox::decode_rgb(&lossy, MAX)?
            == (native::webp_decode(&lossy, <[u8]>::to_vec), w, h)
    );
    assert_eq!(libwebp_sandbox::dimensions(&lossy)?, (w, h));
    assert_eq!(libwebp_sandbox::features(&lossy)?.has_alpha, 0);

    assert_eq!(
        libwebp_sandbox::decode_rgb(&lossy[..100], MAX).unwrap_err().kind(),
        ErrorKind::Library
    );
    assert_eq!(libwebp_sandbox::decode_rgb(&lossy, 100).unwrap_err().kind(), ErrorKind::Limit);
    let short = libwebp_sandbox::encode_rgb(&rgb[1..], w, h, w * 3, 75.0);
    assert_eq!(short.unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn an_error_has_the_librarys_own_words() {
    let error = zstd_sandbox::decompress(b"not zstd at all", MAX).unwrap_err();
    assert_eq!(
        (&*error.to_string(), error.code()),
        ("ZSTD_decompress failed: Unknown frame descriptor", Some(10))
    );
    let error = libz_sandbox::gunzip(b"not gzip at all", MAX).unwrap_err();
    assert_eq!(error.to_string(), "inflate failed: incorrect header check");
}

#[test]
fn streams_that_follow_each_other_are_all_decoded() -> Result<()> {
    let gzip = [
        libz_sandbox::gzip(b"one ", 9)?,
        libz_sandbox::gzip(b"", 0)?,
        libz_sandbox::gzip(b"two", 1)?,
    ]
    .concat();
    assert_eq!(
        (&gzip[..2], libz_sandbox::gunzip(&gzip, 7)?),
        (&[0x1f, 0x8b][..], b"one two".to_vec())
    );
    let bzip2 = [b"one ", b"two."].map(|part| natively(native::bzip2_encode, part)).concat();
    assert_eq!(bzip2_sandbox::decompress(&bzip2, 8)?, b"one two.");
    let trailing = bzip2_sandbox::decompress(&[&bzip2[..], b"junk"].concat(), MAX);
    assert_eq!(trailing.unwrap_err().kind(), ErrorKind::Library);
    Ok(())
}

#[test]
fn a_stream_takes_its_input_and_output_in_pieces() -> Result<()> {
    let (sample, mut zlib) = (sample(), libz_sandbox::Sandbox::new()?);
    let (inflater, window) = (zlib.inflater(15)?, zlib.alloc(1000)?);
    let packed = natively(native::zlib_encode, &sample);
    let (mut rest, mut plain) = (&packed[..], Vec::new());
    loop {
        let step = zlib.inflate(
            &inflater,
            &rest[..rest.len().min(333)],
            libz_sandbox::raw::Z_NO_FLUSH,
            &window,
        )?;
        plain.extend_from_slice(zlib.view(window.slice(..step.written)?)?);
        rest = &rest[step.read..];
        if step.status == libz_sandbox::raw::Z_STREAM_END {
            break;
        }
    }
    assert!(plain == sample && rest.is_empty());
    Ok(())
}

#[test]
fn lz4_frames_round_trip() -> Result<()> {
    let (sample, mut lz4) = (sample(), lz4_sandbox::Sandbox::new()?);
    let compressor = lz4.compressor()?;
    let parts = [
        lz4.begin_frame(&compressor, None)?,
        lz4.continue_frame(&compressor, &sample, MAX)?,
        lz4.end_frame(&compressor, MAX)?,
    ];
    let frame = parts.iter().map(|part| lz4.view(part)).collect::<Result<Vec<_>>>()?.concat();
    assert!(lz4_sandbox::decompress_frame(&frame, MAX)? == sample);
    Ok(())
}

#[test]
fn a_dictionary_lives_as_long_as_the_compressor_that_refers_to_it() -> Result<()> {
    let (sample, mut zstd) = (sample(), zstd_sandbox::Sandbox::new()?);
    let text = &sample[..20_000];
    let (compressor, dictionary) = (zstd.compressor()?, zstd.compression_dictionary(text, 3)?);
    zstd.attach_compression_dictionary(&compressor, &dictionary)?;
    drop(dictionary);
    let _over_its_memory_if_it_were_freed = zstd.copy_in(&sample)?;
    let packed = zstd.compress_with(&compressor, text)?;
    assert!(packed.len() < 100);

    let (decompressor, dictionary) = (zstd.decompressor()?, zstd.decompression_dictionary(text)?);
    let plain = zstd.decompress_with_dictionary(&decompressor, &packed, &dictionary, MAX)?;
    assert!(zstd.view(&plain)? == text);
    Ok(())
}

#[test]
fn dropped_streams_and_buffers_give_their_memory_back() -> Result<()> {
    let mut zlib = libz_sandbox::Sandbox::with_limits(libz_sandbox::Limits::new().memory(4 << 20))?;
    for _ in 0..2000 {
        let packed = zlib.gzip("again and again", 6)?;
        assert_eq!(zlib.gunzip(&packed, 100_000)?.len(), 15);
    }
    Ok(())
}
