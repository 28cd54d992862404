//! Thread-locals and panics, which mean inside what they mean outside.

use std::cell::{Cell, RefCell};
use std::panic::{catch_unwind, resume_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use wasmify_runtime::{Fault, sandbox};

struct Counted(&'static AtomicU32);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

static ENDED: AtomicU32 = AtomicU32::new(0);
thread_local! {
    static USER: Cell<u32> = const { Cell::new(0) };
    static SCRATCH: RefCell<(Vec<u8>, Counted)> = RefCell::new((vec![0; 1 << 20], Counted(&ENDED)));
}

#[sandbox(name = "locals", memory_mib = 16)]
pub fn swap_user(new: u32) -> u32 {
    SCRATCH.with_borrow_mut(|scratch| scratch.0[0] = 1);
    USER.replace(new)
}

#[sandbox(name = "locals")]
pub fn ended_threads() -> u32 {
    ENDED.load(Relaxed)
}

static DROPS: AtomicU32 = AtomicU32::new(0);

/// Holds a large block while it runs `inner`, and then parses. It gives the drops so far too.
#[sandbox(name = "unwinding", memory_mib = 16)]
pub fn parse(text: &str, inner: &dyn Fn()) -> Result<(u32, u32), Fault> {
    let _held = (Counted(&DROPS), std::hint::black_box(vec![1u8; 1 << 20]));
    inner();
    Ok((number(text), DROPS.load(Relaxed)))
}

#[inline(never)]
fn number(text: &str) -> u32 {
    text.parse().expect("no number")
}

#[sandbox(name = "catching")]
pub fn caught(text: &str, inner: &dyn Fn(), resumes: bool) -> Option<u32> {
    let outcome = catch_unwind(std::panic::AssertUnwindSafe(|| (inner(), number(text)).1));
    outcome.map_err(|payload| resumes.then(|| resume_unwind(payload))).ok()
}

#[sandbox(name = "catching")]
pub fn same(word: u64) -> u64 {
    assert_ne!(word, 0);
    word
}

#[sandbox(name = "stuck")]
pub fn cannot_unwind() -> Result<(), Fault> {
    extern "C" fn callback() {
        panic!("behind C")
    }
    callback();
    Ok(())
}

#[sandbox(name = "words")]
#[derive(Default)]
pub struct Words<'a>(Vec<&'a str>);

#[sandbox]
impl<'a> Words<'a> {
    pub fn add_and_panic(&mut self, word: &'a str) -> Result<(), Fault> {
        self.0.push(word);
        panic!("after the push")
    }

    pub fn joined(&self) -> String {
        self.0.concat()
    }
}
