//! A call through `#[sandbox]` beside one through a generated binding, on the native back end.

use std::hint::black_box;

#[wasmify_runtime::sandbox]
fn add(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[wasmify_runtime::sandbox]
fn ends(data: &[u8]) -> u8 {
    data[0] + data[data.len() - 1]
}

fn main() {
    let (mut sandbox, data) = (calls_sandbox::Sandbox::new().unwrap(), [1; 16]);
    let buffer = sandbox.copy_in(&data).unwrap();
    assert_eq!((add(1, 1), ends(&data), sandbox.ends(&buffer).unwrap()), (2, 2, 2));
    // The binding's pointer and length are two numbers too.
    let mut binding = || sandbox.ends(black_box(&buffer)).unwrap();
    let [bound, numbers] = rounds::compare(&mut binding, || add(black_box(1), black_box(2)));
    let [_, slice] = rounds::compare(binding, || ends(black_box(&data)));
    let rows = [
        ("two numbers, generated binding", bound),
        ("two numbers, attribute", numbers),
        ("16 bytes copied, attribute", slice),
    ];
    let lines = rows.map(|(name, ns)| format!("| {name} | {ns:.1} ns ({:.2}x) |\n", ns / bound));
    let table = format!("| calls of Rust | native |\n|---|---|\n{}", lines.concat());
    rounds::report(&table, &rows.map(|(name, ns)| rounds::row("calls", name, "native", ns)), &[]);
}
