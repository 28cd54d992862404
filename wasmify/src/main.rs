//! The `wasmify` command.

fn main() -> std::process::ExitCode {
    wasmify::main()
}
