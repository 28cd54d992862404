//! `wasmify-bench-growth KIND COUNT` makes one call, and prints the seconds that it took.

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
    let start = Instant::now();
    let got = match &*args[1] {
        "wit" => talker.words(count)?.len(),
        "rust" => words(count).len(),
        "bytes" => talker.bytes(count)?.len(),
        "stderr" => talker.complain(count).map(|()| count as usize)?,
        other => panic!("{other} is not a kind of output"),
    };
    println!("{}", start.elapsed().as_secs_f64());
    assert_eq!(got, count as usize);
    Ok(())
}
