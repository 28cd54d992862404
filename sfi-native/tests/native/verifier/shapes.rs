//! Code that tempts LLVM into a shape which the verifier refuses, such as a table of its own.

use std::fmt::Write;

use crate::guest::{Guest, levels, load};

/// Ways to get a constant of a type from a number, whose place `#` holds.
const CONSTANTS: [(&str, &str); 9] = [
    ("i32", "(i32.const #)"),
    ("f64", "(f64.const #)"),
    ("f32", "(f32.convert_i32_s (i32.const #))"),
    ("f64", "(f64.convert_i64_u (i64.const #))"),
    ("f64", "(f64.reinterpret_i64 (i64.const #))"),
    ("f32", "(f32x4.extract_lane 1 (v128.const f32x4 0 # 0 0))"),
    ("f64", "(f64x2.extract_lane 0 (i64x2.splat (i64.const #)))"),
    ("f64", "(f64.neg (f64.copysign (f64.convert_i32_u (i32.const #)) (local.get $zero)))"),
    ("v128", "(v128.const i32x4 # 1 2 3)"),
];

/// Ways to choose among the constants `A` to `D` of the type `T`. 0 chooses `B`, and 1 chooses `A`.
const CHOICES: [&str; 4] = [
    "(select (result T) A B (local.get 0))",
    "(if (result T) (local.get 0) (then A) (else B))",
    "(block (block (block (block (br_table 1 0 2 3 0 1 2 (local.get 0)))
        (return A)) (return B)) (return C)) D",
    "(if (i32.eq (local.get 0) (i32.const 0)) (then (return B)))
     (if (i32.eq (local.get 0) (i32.const 1)) (then (return A)))
     (if (i32.eq (local.get 0) (i32.const 2)) (then (return C)))
     (if (i32.eq (local.get 0) (i32.const 3)) (then (return A)))
     (if (i32.eq (local.get 0) (i32.const 4)) (then (return C))) D",
];

#[test]
fn a_choice_among_constants_needs_no_table() {
    let cases = || {
        CONSTANTS.iter().flat_map(|it| CHOICES.iter().enumerate().map(move |choice| (it, choice)))
    };
    let mut wat = "(module".to_owned();
    for (number, ((ty, constant), (_, choice))) in cases().enumerate() {
        let value = |letter: char| constant.replace('#', &(letter as u32 * 1000).to_string());
        let body =
            "ABCD".chars().fold(choice.replace('T', ty), |body, it| body.replace(it, &value(it)));
        for (name, body) in [("choose", body), ("a", value('A')), ("b", value('B'))] {
            write!(wat, r#"(func (export "{name}{number}") (param i32) (result {ty}) (local $zero f64) {body})"#).unwrap();
        }
    }
    let module = load(&(wat + ")"));
    for level in levels() {
        let mut guest = Guest::start(module, level, Vec::new()).unwrap();
        for number in 0..cases().count() {
            let mut call =
                |name, choice| guest.call(&format!("{name}{number}"), &[choice]).unwrap();
            assert_eq!(
                [call("choose", 1), call("choose", 0)],
                [call("a", 0), call("b", 0)],
                "{number}"
            );
        }
    }
}

#[test]
fn a_trap_may_come_before_the_frame_and_within_it() {
    let module = load(
        r#"(module (memory 1) (func $other (i32.store (i32.const 0) (i32.const 1)))
            (func (export "run") (param i32 i32 i32) (result i32)
                (if (i32.eqz (local.get 0)) (then (return (i32.div_u (local.get 1) (local.get 2)))))
                (call $other)
                (i32.add (local.get 0) (i32.div_u (local.get 1) (local.get 2)))))"#,
    );
    for level in levels() {
        let mut guest = Guest::start(module, level, Vec::new()).unwrap();
        for first in [0, 1] {
            assert_eq!(guest.call("run", &[first, 6, 3]).unwrap(), [first + 2]);
            assert_eq!(guest.call("run", &[first, 6, 0]).unwrap_err().backtrace, ["function 1"]);
        }
    }
}

#[test]
fn a_conversion_of_a_choice_needs_no_table() {
    for convert in ["f64.convert_i32_s", "f32.convert_i32_u", "f32.reinterpret_i32"] {
        let choose = "(select (i32.const 5) (i32.const 9) (local.get 0))";
        let ty = &convert[..3];
        let module = load(&format!(
            r#"(module (func (export "choose") (param i32) (result {ty}) ({convert} {choose}))
                (func (export "plain") (param i32) (result {ty}) ({convert} (local.get 0))))"#
        ));
        let mut guest = Guest::start(module, levels()[0], Vec::new()).unwrap();
        assert_eq!(guest.call("choose", &[0]).unwrap(), guest.call("plain", &[9]).unwrap());
    }
}
