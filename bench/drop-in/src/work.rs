//! The pieces of work, each through a wrapper's public API and with its default settings.

use std::io::{BufReader, Read, Write};
use std::path::Path;

const PIECE: usize = 8 << 10;

/// One row.
pub struct Work {
    pub name: String,
    /// It returns how many bytes it has made.
    pub run: Box<dyn Fn() -> usize + Sync>,
    /// How many times a run does the work.
    pub repeats: usize,
}

impl Work {
    pub fn new(name: String, run: impl Fn() -> usize + Sync + 'static) -> Self {
        Self { name, run: Box::new(run), repeats: 1 }
    }
}

pub type Bytes = &'static [u8];
type Writes<'a> = &'a dyn Fn(&mut dyn Write);

/// A streaming format: how to run some writes through its encoder, and how to open its decoder.
struct Stream {
    name: &'static str,
    encode: fn(Writes, Vec<u8>) -> Vec<u8>,
    decode: fn(Bytes) -> Box<dyn Read>,
}

macro_rules! stream {
    ($name:literal, |$output:ident| $encoder:expr, |$ended:ident| $finish:expr, $decode:expr) => {
        Stream {
            name: $name,
            encode: |writes, $output| {
                let mut $ended = $encoder;
                writes(&mut $ended);
                $finish
            },
            decode: |packed| Box::new($decode(packed)),
        }
    };
}

fn streams() -> [Stream; 5] {
    use bzip2::{bufread::BzDecoder, write::BzEncoder};
    use flate2::{bufread::ZlibDecoder, write::ZlibEncoder};
    use xz2::{bufread::XzDecoder, write::XzEncoder};
    [
        stream!(
            "zlib",
            |to| ZlibEncoder::new(to, Default::default()),
            |it| it.finish().unwrap(),
            ZlibDecoder::new
        ),
        stream!(
            "zstd",
            |to| zstd::Encoder::new(to, 3).unwrap(),
            |it| it.finish().unwrap(),
            |packed| { zstd::Decoder::with_buffer(packed).unwrap() }
        ),
        stream!(
            "lz4",
            |to| lz4::EncoderBuilder::new().build(to).unwrap(),
            |it| it.finish().0,
            |packed| { lz4::Decoder::new(packed).unwrap() }
        ),
        stream!(
            "bzip2",
            |to| BzEncoder::new(to, Default::default()),
            |it| it.finish().unwrap(),
            BzDecoder::new
        ),
        stream!("xz", |to| XzEncoder::new(to, 6), |it| it.finish().unwrap(), XzDecoder::new),
    ]
}

pub fn all(data: &Path) -> Vec<Work> {
    let text: Bytes = std::fs::read(data.join("text")).unwrap().leak();
    let mut all: Vec<Work> = Vec::new();
    for Stream { name, encode, decode } in streams() {
        let write = move |size| {
            let writes =
                |to: &mut dyn Write| text.chunks(size).for_each(|it| to.write_all(it).unwrap());
            encode(&writes, Vec::with_capacity(text.len()))
        };
        let packed: Bytes = write(PIECE).leak();
        assert!(decode(packed).bytes_of(text.len()) == text);
        let read = move || {
            let (mut reader, mut piece) = (decode(packed), [0; PIECE]);
            std::iter::from_fn(|| Some(reader.read(&mut piece).unwrap()).filter(|n| *n > 0)).sum()
        };
        match name {
            // These two have functions for whole buffers.
            "zstd" => pair(
                &mut all,
                name,
                text,
                |it| zstd::bulk::compress(it, 3).unwrap(),
                |it, len| zstd::bulk::decompress(it, len).unwrap(),
            ),
            "lz4" => pair(
                &mut all,
                name,
                text,
                |it| lz4::block::compress(it, None, true).unwrap(),
                |it, _| lz4::block::decompress(it, None).unwrap(),
            ),
            _ => pair(
                &mut all,
                name,
                text,
                move |_| write(usize::MAX),
                move |it, len| decode(it).bytes_of(len),
            ),
        }
        all.push(Work::new(format!("{name} encode, 8 KiB"), move || write(PIECE).len()));
        all.push(Work::new(format!("{name} decode, 8 KiB"), read));
    }
    pair(&mut all, "libdeflate", text, deflate, inflate);

    let file = BufReader::new(std::fs::File::open(data.join("astronaut.png")).unwrap());
    let mut png = png::Decoder::new(file).read_info().unwrap();
    let pixels = vec![0; png.output_buffer_size().unwrap()].leak();
    let png::OutputInfo { width, height, .. } = png.next_frame(pixels).unwrap();
    let pixels: Bytes = pixels;
    let encode = move |pixels| webp::Encoder::from_rgb(pixels, width, height).encode(75.0).to_vec();
    pair(&mut all, "webp", pixels, encode, |file, _| webp::Decoder::new(file).decode().unwrap());
    all.extend(crate::small::all(text));
    all.extend(crate::sqlite::all(data));
    all.extend(crate::stateful::all(data, text, pixels, (width as usize, height as usize)));
    all.extend(crate::call::all());
    let wanted = std::env::var("WASMIFY_BENCH_ROWS").unwrap_or_default();
    all.retain(|work| work.name.contains(&wanted));
    all
}

/// Encoding and decoding of a whole buffer.
fn pair<T: std::ops::Deref<Target = [u8]>>(
    all: &mut Vec<Work>,
    name: &str,
    plain: Bytes,
    encode: impl Fn(Bytes) -> Vec<u8> + Sync + 'static,
    decode: impl Fn(Bytes, usize) -> T + Sync + 'static,
) {
    let packed: Bytes = encode(plain).leak();
    let decoded = decode(packed, plain.len());
    assert!(*decoded == *plain || name == "webp" && decoded.len() == plain.len());
    all.push(Work::new(format!("{name} encode"), move || encode(plain).len()));
    all.push(Work::new(format!("{name} decode"), move || decode(packed, plain.len()).len()));
}

fn deflate(plain: Bytes) -> Vec<u8> {
    let mut compressor = libdeflater::Compressor::default();
    let mut packed = vec![0; compressor.zlib_compress_bound(plain.len())];
    let len = compressor.zlib_compress(plain, &mut packed).unwrap();
    packed.truncate(len);
    packed
}

fn inflate(packed: Bytes, len: usize) -> Vec<u8> {
    let mut plain = vec![0; len];
    libdeflater::Decompressor::new().zlib_decompress(packed, &mut plain).unwrap();
    plain
}

trait Whole: Read {
    fn bytes_of(&mut self, len: usize) -> Vec<u8> {
        let mut plain = vec![0; len];
        self.read_exact(&mut plain).unwrap();
        plain
    }
}

impl<T: Read> Whole for T {}
