//! Random choices, and the record of calls.

#![allow(dead_code, reason = "no one library needs all of it")]

use std::ffi::{CStr, c_char};
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hasher};
use std::io::{BufWriter, StdoutLock, Write};

pub struct Trial {
    pub random: fastrand::Rng,
    pub calls: u64,
    /// Words that repeat, which every input is cut from.
    text: Vec<u8>,
    record: BufWriter<StdoutLock<'static>>,
}

impl Trial {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut word = |_| (0..random.usize(1..9)).map(|_| random.u8(b'a'..=b'z')).collect();
        let words: Vec<Vec<u8>> = (0..300).map(&mut word).collect();
        let text = (0..200_000).flat_map(|_| words[random.usize(..300)].clone()).collect();
        Self { random, calls: 0, text, record: BufWriter::new(std::io::stdout().lock()) }
    }

    pub fn log(&mut self, function: &str, outcome: impl Debug) {
        self.calls += 1;
        writeln!(self.record, "{function} {outcome:?}").unwrap();
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Mostly a value from `low` to `high`, and sometimes one just outside.
    pub fn near(&mut self, low: i32, high: i32) -> i32 {
        match self.one_in(24) {
            true => self.pick(&[low - 1, high + 1, high + 100]),
            false => self.random.i32(low..=high),
        }
    }

    /// A length. Most are short, and a few pass each size at which a shim changes its way.
    pub fn len(&mut self) -> usize {
        let most = match self.random.u32(..200) {
            0 => 400_000,
            1..6 => 70_000,
            6..30 => 9000,
            30..45 => 3,
            _ => 300,
        };
        self.random.usize(..most)
    }

    /// Text, with a stretch of noise in some.
    pub fn input(&mut self) -> Vec<u8> {
        let len = self.len();
        let mut input = self.text[self.random.usize(..400_000)..][..len].to_vec();
        // Some libraries compute addresses before an input, and so need a real one for an empty input.
        input.reserve(1);
        if self.one_in(4) {
            self.random.fill(&mut input[len / 3..]);
        }
        input
    }

    /// Mostly leaves the data alone, and sometimes cuts it, changes a byte or repeats it.
    pub fn damage(&mut self, data: &mut Vec<u8>) {
        let at = self.random.usize(..data.len().max(1));
        match self.random.u32(..12) {
            0 => data.truncate(at),
            1 if !data.is_empty() => data[at] ^= self.random.u8(1..),
            2 => data.extend_from_within(..),
            _ => {}
        }
    }

    /// Room for an output of about `needed` bytes, which is sometimes too little.
    pub fn room(&mut self, needed: usize) -> Vec<u8> {
        let len = match self.random.u32(..8) {
            0 => self.random.usize(..=needed),
            1 => needed + self.len(),
            _ => needed,
        };
        vec![0; len]
    }

    /// How much of `left` bytes of input a stream is offered, and its room for output.
    pub fn step(&mut self, left: usize) -> (usize, Vec<u8>) {
        (if self.one_in(3) { left } else { self.len().min(left) }, vec![0; self.len()])
    }
}

pub fn digest(bytes: &[u8]) -> (usize, u32) {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    (bytes.len(), hasher.finish() as u32)
}

pub unsafe fn text<'a>(pointer: *const c_char) -> Option<&'a CStr> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer))
}

/// Logs a call whose result says all.
#[macro_export]
macro_rules! call {
    ($trial:ident, $function:ident($($argument:expr),*)) => {{
        let result = $function($($argument),*);
        $trial.log(stringify!($function), &result);
        result
    }};
}

/// Makes one call of a function on a struct with zlib's cursors. It advances `$input`, appends to
/// `$output`, and logs the result with whatever `$more` gives afterwards.
#[macro_export]
macro_rules! step {
    ($trial:ident, $stream:expr, $input:ident[..$len:expr], $room:ident => $output:ident, $call:expr, $more:expr) => {{
        ($stream.next_in, $stream.avail_in) = ($input.as_ptr() as _, $len as _);
        ($stream.next_out, $stream.avail_out) = ($room.as_mut_ptr().cast(), $room.len() as _);
        let result = $call;
        let taken = $stream.next_in.addr() - $input.as_ptr().addr();
        let made = &$room[..$stream.next_out.addr() - $room.as_ptr().addr()];
        let left = ($stream.avail_in, $stream.avail_out);
        $trial.log(stringify!($call), (result, taken, $crate::trial::digest(made), left, $more));
        $input = &$input[taken..];
        $output.extend_from_slice(made);
        result
    }};
}
