//! Each part gives its word size, which is 32 in a sandbox.

fn main() {
    let mut bits = 0;
    // SAFETY: the pointers are to one byte and to one number.
    assert_eq!(unsafe { count_sys::count_bits([1].as_ptr(), 1, &raw mut bits) }, 0);
    println!("{bits} {} {}", helper::sum(&[1]), word_bits());
}

#[wasmify_runtime::sandbox(transient = true)]
fn word_bits() -> u32 {
    usize::BITS
}
