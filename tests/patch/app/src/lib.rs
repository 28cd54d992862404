//! What the tests share.

use std::io::{self, Read, Write};

use flate2::Compression;

/// Text that compresses to about a third.
pub fn text(len: usize) -> Vec<u8> {
    let mut state = 1u32;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        b"etaoin "[(state >> 24) as usize % 7]
    };
    (0..len).map(|_| next()).collect()
}

pub fn gzip(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain)?;
    encoder.finish()
}

pub fn gunzip(packed: &[u8]) -> io::Result<Vec<u8>> {
    read(flate2::bufread::GzDecoder::new(packed))
}

pub fn read(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    reader.read_to_end(&mut all).map(|_| all)
}

/// Input that makes a hostile build play this trick.
pub fn trick(name: char) -> Vec<u8> {
    [&[0xEE, name as u8][..], &[0; 30]].concat()
}

pub fn resident_kib() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
