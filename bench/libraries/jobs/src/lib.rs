//! The work of `scripts/bench libraries`. The host and the guests compile this same code.

#[cfg(feature = "libraries")]
mod libraries;

#[cfg(feature = "libraries")]
pub use libraries::ALL;
#[cfg(not(feature = "libraries"))]
pub const ALL: &[Job] = &[];

pub struct Job {
    pub name: &'static str,
    pub input: fn() -> Vec<u8>,
    work: fn(&[u8]) -> Vec<u8>,
}

/// Does the job with this index, and returns at most `max` bytes of its result.
pub fn run(job: usize, input: &[u8], max: usize) -> Vec<u8> {
    let mut result = std::hint::black_box((ALL[job].work)(input));
    result.truncate(max);
    result
}
