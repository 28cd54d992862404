//! The forms that a mark can take.

use std::sync::atomic::{AtomicU32, Ordering};

use wasmify_runtime::{sandbox, sandboxed};

use crate::width;

pub fn block(data: &[u8], at: usize) -> (u32, u8, u32) {
    const OFFSET: u8 = 1;
    let (byte, inside) = sandboxed!(|data: &[u8], at: usize| -> (u8, u32) {
        (unsafe { *data.get_unchecked(at) } + OFFSET, width())
    });
    (width(), byte, inside)
}

pub fn nested() -> u32 {
    #[sandbox]
    fn inner((a, b): (u32, u32), _: u8) -> u32 {
        a + b + width()
    }
    inner((1, 2), 0)
}

#[derive(Debug, PartialEq)]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

#[sandbox]
impl Point {
    pub fn shift(&mut self, by: i32) -> &mut Self {
        self.x += by * width() as i32;
        self
    }
}

impl Point {
    #[sandbox]
    pub fn inside(&self) -> u32 {
        width()
    }

    pub fn outside(&self) -> u32 {
        width()
    }
}

#[sandbox]
pub mod inline {
    pub struct Secret(u32);

    pub fn make() -> Secret {
        Secret(private(&raw const BASE))
    }

    pub fn reveal(secret: &Secret) -> u32 {
        secret.0
    }

    static BASE: u32 = 100;

    fn private(base: *const u32) -> u32 {
        crate::width() + unsafe { *base }
    }
}

/// Marked by wasmify.toml.
#[derive(Default)]
pub struct Tally(u32);

impl Tally {
    pub fn add(&mut self) -> u32 {
        self.0 += width();
        self.0
    }
}

/// Marked by wasmify.toml.
pub fn tick() -> u32 {
    static TICKS: AtomicU32 = AtomicU32::new(0);
    TICKS.fetch_add(1, Ordering::Relaxed) + width()
}

#[cfg(test)]
mod tests {
    #[wasmify_runtime::sandbox]
    fn only_in_tests() -> u32 {
        crate::width()
    }

    #[test]
    fn an_item_of_the_tests_is_sandboxed() {
        assert_eq!(only_in_tests(), 32);
    }
}
