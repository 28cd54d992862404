//! zstd, libdeflate and lz4, each at its default level.

use std::io::{Read, Write};

use lz4::liblz4::{BlockChecksum, ContentChecksum};

pub fn zstd_encode(data: &[u8]) -> Vec<u8> {
    zstd::encode_all(data, zstd::DEFAULT_COMPRESSION_LEVEL).unwrap()
}

pub fn zstd_decode(frame: &[u8]) -> Vec<u8> {
    zstd::decode_all(frame).unwrap()
}

/// The data's length, which libdeflate's decoder must be told, and then a raw DEFLATE stream.
pub fn deflate(data: &[u8]) -> Vec<u8> {
    let mut compressor = libdeflater::Compressor::new(libdeflater::CompressionLvl::default());
    let mut packed = u32::try_from(data.len()).unwrap().to_le_bytes().to_vec();
    packed.resize(4 + compressor.deflate_compress_bound(data.len()), 0);
    let len = compressor.deflate_compress(data, &mut packed[4..]).unwrap();
    packed.truncate(4 + len);
    packed
}

pub fn inflate(packed: &[u8]) -> Vec<u8> {
    let (len, stream) = packed.split_first_chunk().unwrap();
    let mut data = vec![0; u32::from_le_bytes(*len) as usize];
    let written = libdeflater::Decompressor::new().deflate_decompress(stream, &mut data).unwrap();
    assert_eq!(written, data.len());
    data
}

/// A frame without checksums. gcc vectorises their hash so badly that it takes two thirds of the
/// baseline's decoding, which would flatter the sandbox.
pub fn lz4_encode(data: &[u8]) -> Vec<u8> {
    let mut builder = lz4::EncoderBuilder::new();
    builder.checksum(ContentChecksum::NoChecksum).block_checksum(BlockChecksum::NoBlockChecksum);
    let mut encoder = builder.build(Vec::new()).unwrap();
    encoder.write_all(data).unwrap();
    let (frame, status) = encoder.finish();
    status.unwrap();
    frame
}

pub fn lz4_decode(frame: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    lz4::Decoder::new(frame).unwrap().read_to_end(&mut data).unwrap();
    data
}
