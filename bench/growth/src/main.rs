//! `wasmify-bench-growth KIND COUNT` does one piece of work, and prints the seconds that it took.

mod patched;

use std::time::Instant;

use talker_sandbox::{Result, Sandbox};

#[wasmify_runtime::sandbox]
fn words(count: u32) -> Vec<String> {
    (0..count).map(|word| format!("{word:08}")).collect()
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let count: u32 = args[2].parse().expect("the count is a number");
    let mut talker = Sandbox::new()?;
    words(0);
    patched::warm_up();
    let start = Instant::now();
    let got = match &*args[1] {
        "wit" => talker.words(count)?.len(),
        "rust" => words(count).len(),
        "bytes" => talker.bytes(count)?.len(),
        "stderr" => talker.complain(count).map(|()| count as usize)?,
        "frames" => patched::frames(count as usize),
        "streams" => patched::streams(count as usize),
        "handles" => patched::handles(count as usize),
        other => panic!("{other} is not a kind of work"),
    };
    println!("{}", start.elapsed().as_secs_f64());
    assert_eq!(got, count as usize);
    Ok(())
}
