//! Runs each bug of `buggy-sys` twice: linked in as usual, in a child process that it may take
//! down, and then in a sandbox in this process.

#![deny(unsafe_code)]

mod unsandboxed;

use std::time::Duration;

use buggy_sandbox::{Limits, Result, Sandbox};

const BUGS: [&str; 6] = [
    "heap overflow",
    "use after free",
    "wild write",
    "stack smash",
    "endless loop",
    "endless allocation",
];
const HEAP_OVERRUN: i32 = 16 << 20;
const STACK_OVERRUN: i32 = 256;
const SECRET: [u8; 6] = *b"secret";

fn main() -> Result<()> {
    if let Some(bug) = std::env::args().nth(1) {
        unsandboxed::be_the_child(&bug);
        return Ok(());
    }
    let limits = Limits::new().memory(64 << 20).deadline(Duration::from_secs(1));
    let mut buggy = Sandbox::with_limits(limits)?;
    for bug in BUGS {
        println!("{bug}\n  without a sandbox: {}", unsandboxed::in_a_child(bug)?);

        let secret = std::hint::black_box(Box::new(SECRET));
        let outcome = match bug {
            "heap overflow" => buggy.heap_overflow(HEAP_OVERRUN),
            "use after free" => buggy.use_after_free(),
            "wild write" => buggy.wild_write(secret.as_ptr() as u64),
            "stack smash" => buggy.stack_smash(STACK_OVERRUN),
            "endless loop" => buggy.endless_loop(),
            _ => buggy.endless_allocation(),
        };
        match outcome {
            Ok(()) => println!("  in the sandbox:    it spoiled only the sandbox's own memory"),
            Err(error) => println!("  in the sandbox:    {error}"),
        }
        assert_eq!(*std::hint::black_box(secret), SECRET);
        buggy.reset()?;
        assert_eq!(buggy.add(2, 2)?, 4);
    }
    println!(
        "\nThis process ran all {} bugs in the sandbox, and its memory is intact.",
        BUGS.len()
    );
    Ok(())
}
