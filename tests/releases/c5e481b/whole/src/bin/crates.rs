//! Prints a generated crate's answer, and whether a patched crate and a proxy are sandboxed.

fn main() -> Result<(), scale_sandbox::Error> {
    let twice = scale_sandbox::Sandbox::new()?.raw().twice(21)?;
    // SAFETY: it takes no arguments.
    let patched = unsafe { count_sys::is_sandboxed() } == 1;
    println!("{twice} {patched} {}", helper::is_sandboxed());
    Ok(())
}
