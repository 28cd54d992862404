//! A dependency of which only a part is sandboxed. Each function gives its word size.

pub fn listed() -> u32 {
    usize::BITS
}

pub fn unlisted() -> u32 {
    usize::BITS
}

#[derive(Default)]
pub struct Sum(u32);

impl Sum {
    pub fn grow(&mut self) -> u32 {
        self.0 += usize::BITS;
        self.0
    }
}
