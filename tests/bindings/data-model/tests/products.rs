//! Products of 128 bits, which LLVM's wide arithmetic can get wrong.

#![forbid(unsafe_code)]

use answers_sandbox::{Result, Sandbox};

#[test]
fn both_halves_of_a_product_are_right() -> Result<()> {
    let numbers =
        [0, 1, 3, -1, -7, 1 << 31, 1 << 40, 0x5555_5555_5555_5555, isize::MAX, isize::MIN];
    let mut sandbox = Sandbox::new()?;
    for (a, b) in numbers.into_iter().flat_map(|a| numbers.map(|b| (a, b))) {
        let overflows = a.checked_mul(b).is_none();
        assert_eq!(sandbox.raw().products_overflows(a, b)?, overflows, "{a} * {b}");
        let (a, b) = (a as u64, b as u64);
        let rounded = (u128::from(a) * u128::from(b) + (1 << 63)) >> 64;
        assert_eq!(u128::from(sandbox.raw().products_rounded(a, b)?), rounded, "{a} * {b}");
    }
    Ok(())
}
