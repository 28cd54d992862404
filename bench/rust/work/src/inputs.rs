//! Inputs of about a given number of bytes, from a fixed seed.

use image::{ImageEncoder, RgbImage, codecs::png::PngEncoder};

pub fn numbers(bytes: usize) -> Vec<u32> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    let states = std::iter::successors(Some(1), next).skip(1);
    states.map(|state| (state >> 32) as u32 >> (state >> 20 & 15)).take(bytes / 4).collect()
}

pub fn data(bytes: usize) -> Vec<u8> {
    numbers(bytes).into_iter().flat_map(u32::to_le_bytes).collect()
}

/// 2,000 different words, one in fifty of which is an address.
pub fn text(bytes: usize) -> String {
    let word = |number: &u32| match number % 2000 {
        n @ ..40 => format!("user{n}@host.org "),
        n => format!("wo{n:x}rd "),
    };
    numbers(bytes / 2).iter().map(word).collect()
}

pub fn document(bytes: usize) -> String {
    let record = |n: &u32| {
        format!(
            r#"{{"id": {n}, "name": "item {n:x}", "price": {}.25, "tags": [true, null]}}"#,
            n % 999
        )
    };
    format!("[{}]", numbers(bytes / 16).iter().map(record).collect::<Vec<_>>().join(", "))
}

/// A noisy gradient with this many bytes of pixels.
pub fn png(bytes: usize) -> Vec<u8> {
    let (side, noise, mut file) = ((bytes / 3).isqrt() as u32, data(bytes), Vec::new());
    let pixel = |x: u32, y: u32| {
        [x, y, x + y].map(|it| (it / 4) as u8 ^ noise[(y * side + x) as usize] & 7)
    };
    let picture = RgbImage::from_fn(side, side, |x, y| pixel(x, y).into());
    PngEncoder::new(&mut file)
        .write_image(&picture, side, side, image::ExtendedColorType::Rgb8)
        .unwrap();
    file
}
