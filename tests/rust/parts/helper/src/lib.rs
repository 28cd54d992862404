//! A dependency of which only a part is sandboxed. Each function gives 1 in a sandbox, or else 0.

pub fn listed() -> u32 {
    u32::from(cfg!(target_family = "wasm"))
}

pub fn unlisted() -> u32 {
    u32::from(cfg!(target_family = "wasm"))
}

#[derive(Default)]
pub struct Sum(u32);

impl Sum {
    pub fn grow(&mut self) -> u32 {
        self.0 += u32::from(cfg!(target_family = "wasm"));
        self.0
    }
}
