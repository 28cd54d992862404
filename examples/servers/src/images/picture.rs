//! Formats, and the shrinking of pixels.

/// 25 megapixels.
pub const MAX_PIXEL_BYTES: usize = 100_000_000;
pub const QUALITY: f32 = 80.0;

#[derive(Clone, Copy)]
pub enum Format {
    Png,
    Jpeg,
    Webp,
}

pub struct Picture {
    pub rgba: Vec<u8>,
    pub width: usize,
    pub height: usize,
}

impl Format {
    pub fn of(file: &[u8]) -> Option<Self> {
        match file {
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [0xff, 0xd8, ..] => Some(Self::Jpeg),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::Webp),
            _ => None,
        }
    }
}

impl Picture {
    /// Fits a picture into a square of `size` pixels, by averaging boxes. `None` if `rgba` does
    /// not have that width and height.
    pub fn shrink(rgba: &[u8], width: usize, height: usize, size: usize) -> Option<Self> {
        if rgba.is_empty() || width.checked_mul(height)?.checked_mul(4)? != rgba.len() {
            return None;
        }
        let longest = width.max(height).max(size);
        let [across, down] = [width, height].map(|side| (side * size / longest).max(1));
        let columns: Vec<_> =
            (0..across).map(|x| x * width / across..(x + 1) * width / across).collect();
        let (pixels, mut small) = (rgba.as_chunks::<4>().0, Vec::with_capacity(across * down * 4));
        for y in 0..down {
            let rows = &pixels[y * height / down * width..(y + 1) * height / down * width];
            for columns in &columns {
                // A colour counts by its opacity, so that transparent pixels do not tint an edge.
                let (mut sums, mut count) = ([0u64; 4], 0);
                for row in rows.chunks_exact(width) {
                    count += columns.len() as u64;
                    for pixel in &row[columns.clone()] {
                        let alpha = u64::from(pixel[3]);
                        (0..3).for_each(|part| sums[part] += u64::from(pixel[part]) * alpha);
                        sums[3] += alpha;
                    }
                }
                let colour = |part: usize| (sums[part] / sums[3].max(1)) as u8;
                small.extend([colour(0), colour(1), colour(2), (sums[3] / count) as u8]);
            }
        }
        Some(Self { rgba: small, width: across, height: down })
    }
}
