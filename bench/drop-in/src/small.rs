//! Small messages, for which an instance and its copies cost most.

use std::io::{Read, Write};
use std::sync::Mutex;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use zstd::bulk::{Compressor, Decompressor};
use zstd::dict::{DecoderDictionary, EncoderDictionary};

use crate::work::{Bytes, Work};

pub const SIZES: [(&str, usize); 2] = [(", 100 B", 100), (", 4 KiB", 4 << 10)];
/// A run takes this many different messages, so that no CPU learns the branches of one.
const MESSAGES: usize = 64;
const LEVEL: i32 = 3;

pub fn all(text: Bytes) -> Vec<Work> {
    let samples: Vec<_> = text.chunks(1000).collect();
    let dictionary = zstd::dict::from_samples(&samples, 16 << 10).unwrap();
    let for_encoders = &*Box::leak(Box::new(EncoderDictionary::copy(&dictionary, LEVEL)));
    let for_decoders = &*Box::leak(Box::new(DecoderDictionary::copy(&dictionary)));
    let encoder = || Compressor::with_prepared_dictionary(for_encoders).unwrap();
    let decoder = || Decompressor::with_prepared_dictionary(for_decoders).unwrap();

    let mut all = Vec::new();
    for (suffix, len) in SIZES {
        let messages = text.chunks(text.len() / MESSAGES).take(MESSAGES).map(|it| &it[..len]);
        let mut rows = Rows { all: &mut all, messages: messages.collect(), suffix, len };
        rows.add(("gzip", ", new"), gzip, move |packed| gunzip(packed, len));
        rows.add(("zlib", ", kept"), kept_deflater(), kept_inflater(len));
        rows.add(
            ("lz4", ""),
            |plain| lz4::block::compress(plain, None, true).unwrap(),
            |packed| lz4::block::decompress(packed, None).unwrap(),
        );
        rows.add(
            ("zstd", ", new"),
            |plain| zstd::bulk::compress(plain, LEVEL).unwrap(),
            move |packed| zstd::bulk::decompress(packed, len).unwrap(),
        );
        rows.add_kept(", kept", Compressor::new(LEVEL).unwrap(), Decompressor::new().unwrap());
        rows.add(
            ("zstd", ", dictionary, new"),
            move |plain| encoder().compress(plain).unwrap(),
            move |packed| decoder().decompress(packed, len).unwrap(),
        );
        rows.add_kept(", dictionary, kept", encoder(), decoder());
    }
    all
}

/// The rows for one size of message.
struct Rows<'a> {
    all: &'a mut Vec<Work>,
    messages: Vec<Bytes>,
    suffix: &'static str,
    len: usize,
}

impl Rows<'_> {
    fn add(
        &mut self,
        (codec, context): (&str, &str),
        mut encode: impl FnMut(Bytes) -> Vec<u8> + Send + 'static,
        mut decode: impl FnMut(Bytes) -> Vec<u8> + Send + 'static,
    ) {
        let packed: Vec<Bytes> = self.messages.iter().map(|it| &*encode(it).leak()).collect();
        assert!(packed.iter().zip(&self.messages).all(|(packed, plain)| decode(packed) == *plain));
        let name = |direction| format!("{codec} {direction}{context}{}", self.suffix);
        self.all.push(each(name("encode"), self.messages.clone(), encode));
        self.all.push(each(name("decode"), packed, decode));
    }

    fn add_kept(
        &mut self,
        context: &str,
        mut encoder: Compressor<'static>,
        mut decoder: Decompressor<'static>,
    ) {
        let len = self.len;
        self.add(
            ("zstd", context),
            move |plain| encoder.compress(plain).unwrap(),
            move |packed| decoder.decompress(packed, len).unwrap(),
        );
    }
}

fn each(
    name: String,
    inputs: Vec<Bytes>,
    code: impl FnMut(Bytes) -> Vec<u8> + Send + 'static,
) -> Work {
    let code = Mutex::new(code);
    let run = move || {
        let mut code = code.lock().unwrap();
        inputs.iter().map(|input| code(input).len()).sum()
    };
    Work { name, run: Box::new(run), repeats: MESSAGES }
}

fn gzip(plain: Bytes) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn gunzip(packed: Bytes, len: usize) -> Vec<u8> {
    let mut plain = Vec::with_capacity(len);
    flate2::bufread::GzDecoder::new(packed).read_to_end(&mut plain).unwrap();
    plain
}

fn kept_deflater() -> impl FnMut(Bytes) -> Vec<u8> {
    let mut stream = Compress::new(Compression::default(), true);
    move |plain| {
        let mut packed = Vec::with_capacity(plain.len() + 64);
        stream.reset();
        stream.compress_vec(plain, &mut packed, FlushCompress::Finish).unwrap();
        packed
    }
}

fn kept_inflater(len: usize) -> impl FnMut(Bytes) -> Vec<u8> {
    let mut stream = Decompress::new(true);
    move |packed| {
        let mut plain = Vec::with_capacity(len);
        stream.reset(true);
        stream.decompress_vec(packed, &mut plain, FlushDecompress::Finish).unwrap();
        plain
    }
}
