//! Optional `&mut` arguments, lazy iterators, and results that borrow from what is parsed.

use wasmify_runtime::sandbox;

#[sandbox(name = "borrows")]
pub mod optional {
    #[derive(Default)]
    pub struct Log(Vec<u8>);

    pub fn count(log: &Log) -> usize {
        log.0.len()
    }

    pub fn record(log: Option<&mut Log>, total: Option<&mut u32>, last: Option<&mut [u8]>) {
        log.into_iter().for_each(|log| log.0.push(7));
        total.into_iter().for_each(|total| *total += 7);
        last.into_iter().for_each(|last| last.fill(7));
    }
}

#[sandbox(name = "borrows")]
pub fn powers(base: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(1), move |it: &u64| Some(it.wrapping_mul(base)))
}

#[sandbox(name = "borrows")]
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(' ')
}

#[sandbox(name = "borrows")]
pub fn backwards(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars()
}

#[sandbox(name = "borrows")]
pub fn unescape(text: &mut [u8]) -> &[u8] {
    let mut len = 0;
    for at in 0..text.len() {
        text[len] = text[at];
        len += usize::from(text[at] != b'\\');
    }
    &text[..len]
}

#[sandbox(name = "borrows")]
pub fn collect<'a>(text: &'a str, into: &mut Vec<&'a str>) {
    into.extend(text.split(','));
}

pub struct Line<'s, 'a> {
    pub rest: &'a str,
    pub cells: &'s mut [&'a str],
}

#[sandbox(name = "borrows")]
pub fn split(line: &mut Line<'_, '_>) {
    let (row, rest) = line.rest.split_once('\n').unwrap_or((line.rest, ""));
    let len = line.cells.iter_mut().zip(row.split(',')).map(|(cell, text)| *cell = text).count();
    (line.rest, line.cells) = (rest, &mut std::mem::take(&mut line.cells)[..len]);
}
