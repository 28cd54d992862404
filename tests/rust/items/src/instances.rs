//! State, faults, limits, and sandboxes that call each other.

use wasmify_runtime::{Fault, sandbox};

static mut COUNT: u64 = 0;

#[sandbox(name = "counter")]
pub fn count() -> u64 {
    unsafe {
        COUNT += 1;
        COUNT
    }
}

#[sandbox(name = "reentered")]
pub fn around(depth: u32, inner: &dyn Fn() -> u32) -> Result<u32, Fault> {
    Ok(depth + inner())
}

#[sandbox(name = "blocked")]
pub fn holding(inner: &dyn Fn() -> String) -> Result<String, Fault> {
    Ok(inner())
}

#[sandbox(name = "panics")]
pub fn divide(a: u32, b: u32) -> u32 {
    a / b
}

#[sandbox(name = "errors")]
pub fn fail_io() -> std::io::Result<()> {
    panic!("no {}", "luck")
}

#[sandbox(name = "errors")]
pub fn fail_boxed(fault: bool) -> Result<(), Box<dyn std::error::Error>> {
    if fault { std::process::abort() } else { Err("refused".into()) }
}

#[sandbox(name = "limited", memory_mib = 8, deadline_ms = 200)]
pub fn hog(bytes: usize, spin: bool) -> Result<usize, Fault> {
    while std::hint::black_box(spin) {}
    Ok(std::hint::black_box(vec![1u8; bytes]).len())
}

#[sandbox(name = "ping")]
pub fn ping(left: u32, trail: &mut String) -> Result<(), Fault> {
    trail.push('i');
    if left > 0 { pong(left - 1, trail) } else { Ok(()) }
}

#[sandbox(name = "pong")]
pub fn pong(left: u32, trail: &mut String) -> Result<(), Fault> {
    trail.push('o');
    if left > 0 { ping(left - 1, trail) } else { Ok(()) }
}

/// How often it has run, and what became of its call.
#[sandbox(name = "outer")]
pub fn supervise(address: usize) -> (u32, Result<u8, String>) {
    static mut RUNS: u32 = 0;
    let result = peek(address).map_err(|fault| format!("{:?}", fault.kind()));
    unsafe {
        RUNS += 1;
        (RUNS, result)
    }
}

#[sandbox(name = "inner", transient = true)]
pub fn peek(address: usize) -> Result<u8, Fault> {
    Ok(unsafe { (address as *const u8).read_volatile() })
}

#[sandbox(name = "tick", transient = true)]
pub fn tick(depth: u32) -> u32 {
    tock(depth + 1).unwrap_or(depth)
}

#[sandbox(name = "tock", transient = true)]
pub fn tock(depth: u32) -> Result<u32, Fault> {
    Ok(tick(depth + 1))
}
