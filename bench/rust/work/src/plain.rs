//! The work of one call. Both variants run this source.

use std::collections::{BTreeMap, LinkedList, VecDeque};

use base64::prelude::*;
use byteorder::{BigEndian, ReadBytesExt};
use bytes::{BufMut, BytesMut};

pub fn base64(data: &[u8]) -> String {
    BASE64_STANDARD.encode(data)
}

pub fn bytes(numbers: &[u32]) -> Vec<u8> {
    let mut frames = BytesMut::new();
    for number in numbers {
        let len = 4 - number.leading_zeros() as usize / 8;
        frames.put_u8(len as u8);
        frames.put_uint(u64::from(*number), len);
    }
    frames.into()
}

pub fn byteorder(mut data: &[u8]) -> Vec<u32> {
    std::iter::from_fn(|| data.read_u24::<BigEndian>().ok()).collect()
}

pub fn json(text: &str) -> String {
    json::parse(text).unwrap().dump()
}

pub fn image(png: &[u8]) -> Vec<u8> {
    let full =
        image::load_from_memory_with_format(png, image::ImageFormat::Png).unwrap().into_rgb8();
    let (width, height) = (full.width() / 2, full.height() / 2);
    image::imageops::resize(&full, width, height, image::imageops::FilterType::Triangle).into_raw()
}

pub fn regex(pattern: &regex::Regex, text: &str) -> Vec<(usize, usize)> {
    pattern.find_iter(text).map(|found| (found.start(), found.end())).collect()
}

pub fn vec(numbers: &[u32]) -> Vec<u32> {
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    sorted
}

pub fn string(text: &str) -> String {
    text.split(' ').fold(String::new(), |all, word| all + &word.to_uppercase() + "_")
}

pub fn linked_list(numbers: &[u32]) -> Vec<u32> {
    let mut list = LinkedList::new();
    numbers
        .iter()
        .for_each(|it| if it % 2 == 0 { list.push_back(*it) } else { list.push_front(*it) });
    list.into_iter().collect()
}

pub fn vec_deque(numbers: &[u32]) -> Vec<u32> {
    let mut window = VecDeque::<(usize, u32)>::new();
    let maxima = numbers.iter().enumerate().map(|(at, number)| {
        while window.pop_back_if(|last| last.1 <= *number).is_some() {}
        window.push_back((at, *number));
        window.pop_front_if(|first| first.0 + 64 <= at);
        window[0].1
    });
    maxima.collect()
}

pub fn btree_map(text: &str) -> BTreeMap<String, u32> {
    let mut counts = BTreeMap::<&str, u32>::new();
    text.split(' ').for_each(|word| *counts.entry(word).or_default() += 1);
    counts.into_iter().map(|(word, count)| (word.to_owned(), count)).collect()
}
