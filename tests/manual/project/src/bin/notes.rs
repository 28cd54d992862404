fn main() -> notes_sandbox::Result<()> {
    // MANUAL docs/wit.md rust 1
    Ok(())
}
