//! Compiles `examples/misuse.rs` and compares its errors with its comments. trybuild would build
//! Wasmtime once more, in a target folder of its own.

use std::collections::BTreeSet;
use std::process::Command;

#[test]
fn each_misuse_gives_its_error_and_nothing_else_does() {
    let marked = include_str!("../examples/misuse.rs").lines().zip(1..);
    let expected: BTreeSet<(u32, &str)> =
        marked.filter_map(|(line, number)| Some((number, line.split_once(" // ")?.1))).collect();

    let output = Command::new(env!("CARGO"))
        .args([
            "build",
            "--example=misuse",
            "--features=misuse",
            "--message-format=short",
            "--color=never",
        ])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let errors = stderr.lines().filter_map(|line| {
        let (number, rest) = line.strip_prefix("examples/misuse.rs:")?.split_once(':')?;
        Some((number.parse().ok()?, rest.split_once(": error[")?.1.split_once(']')?.0))
    });
    assert_eq!(expected.len(), 13);
    assert_eq!(errors.collect::<BTreeSet<_>>(), expected, "{stderr}");
}
