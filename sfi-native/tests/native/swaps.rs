//! Shifts, masks and ors that swap bytes, and ones that nearly do.

use std::fs;

use wasmify_sfi_testing::compile;

use crate::guest::{Guest, levels, load};

/// How a byte gets to its place: its shift to the left, which may be negative, and the mask after it.
fn terms(bits: i64) -> Vec<(i64, u64)> {
    (0..bits / 8).map(|byte| (bits - 8 - 16 * byte, 0xff << (bits - 8 - 8 * byte))).collect()
}

/// Each term goes through a local, and the one at `stranger` is of the other parameter.
fn function(name: usize, bits: i64, terms: &[(i64, u64)], rotate: bool, stranger: usize) -> String {
    let term = |(at, (shift, mask)): (usize, &(i64, u64))| {
        let op = [["shr_u", "shl"], ["rotr", "rotl"]][usize::from(rotate)][usize::from(*shift > 0)];
        format!(
            "(local.get {}) (i{bits}.const {}) i{bits}.{op} (i{bits}.const {mask}) i{bits}.and (local.tee 2) {}",
            usize::from(at == stranger),
            shift.abs(),
            if at > 0 { format!("i{bits}.or ") } else { String::new() }
        )
    };
    let body: String = terms.iter().enumerate().map(term).collect();
    format!(
        r#"(func (export "{name}") (param i{bits} i{bits}) (result i{bits}) (local i{bits}) (loop) {body})"#
    )
}

#[test]
fn swaps_and_near_misses_give_their_values() {
    let mut cases = Vec::new();
    for (bits, rotate) in [(32, false), (32, true), (64, false), (64, true)] {
        let right = terms(bits);
        cases.extend([usize::MAX, 1].map(|stranger| (bits, right.clone(), rotate, stranger)));
        for (shift, mask) in [(8, 0), (1, 0), (0, 0xff), (0, 0x100), (0, right[1].1), (bits, 0)] {
            let mut wrong = right.clone();
            wrong[1] = (wrong[1].0 + shift, wrong[1].1 ^ mask);
            cases.push((bits, wrong, rotate, usize::MAX));
        }
    }
    let functions =
        cases.iter().enumerate().map(|(name, it)| function(name, it.0, &it.1, it.2, it.3));
    let module = load(&format!("(module {})", functions.collect::<String>()));
    for level in levels() {
        let mut guest = Guest::start(module, level, Vec::new()).unwrap();
        for (name, (bits, terms, rotate, stranger)) in cases.iter().enumerate() {
            let all = u64::MAX >> (64 - bits);
            let args = [0x8172_6354_c5b6_a798 & all, 0x0f1e_2d3c_4b5a_6978 & all];
            let term = |(at, (shift, mask)): (usize, &(i64, u64))| {
                let (value, count) =
                    (u128::from(args[usize::from(at == *stranger)]), shift.abs() % bits);
                let wrapped =
                    if *shift > 0 { value >> (bits - count) } else { value << (bits - count) };
                let shifted = if *shift > 0 { value << count } else { value >> count };
                (shifted | if *rotate { wrapped } else { 0 }) as u64 & mask
            };
            let expected = terms.iter().enumerate().map(term).fold(0, |all, term| all | term);
            assert_eq!(
                guest.call(&name.to_string(), &args).unwrap()[0] & all,
                expected,
                "case {name}"
            );
        }
    }
}

#[test]
fn a_swap_is_one_instruction() {
    let wat = format!("(module {})", function(0, 64, &terms(64), false, usize::MAX));
    let folder = tempfile::tempdir().unwrap();
    let objects = compile(&wat::parse_str(wat).unwrap(), folder.path()).unwrap();
    let is_bswap = |code: &[u8]| matches!(code, [0x48 | 0x49, 0x0f, 0xc8..=0xcf]);
    assert!(objects.iter().any(|object| fs::read(object).unwrap().windows(3).any(is_bswap)));
}
