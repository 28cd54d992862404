#![allow(unsafe_code)]

use std::panic::catch_unwind;

use super::*;
use crate::Result;
use crate::drop_in::table::Expr::At;
use crate::drop_in::table::{Append, Counts, Cursor, Function, Number, Operand, Shape, Slot, Type};

const SIZE: Number = Number::new(8, false);
const NUMBER: Shape = Shape::Number(SIZE);

fn region<T>(values: &mut [T]) -> Region {
    // SAFETY: each test keeps its array for as long as it uses the region.
    unsafe { Region::new(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// Runs `test` on a call of a function that has these parameters and no result.
fn with_frame<T>(params: &[Shape], args: &[usize], test: impl FnOnce(Frame) -> T) -> T {
    let slots = params.iter().chain([&Shape::Void]).map(|&shape| Slot { at: 8, shape });
    let function = Function { slots: slots.collect::<Vec<_>>().leak(), ..Function::DEFAULT };
    let mut args = args.to_vec();
    let regions: Vec<_> = args.chunks_mut(1).map(region).collect();
    // SAFETY: each test passes what its shapes describe.
    test(unsafe { Frame::new(Box::leak(Box::new(function)), &regions, Region::default()) })
}

fn capture(params: &[Shape], args: &[usize]) -> Result<Vec<Value>> {
    with_frame(params, args, |frame| frame.capture(|_| unreachable!("there is no handle")))
}

#[test]
fn no_access_reaches_beyond_a_region() {
    let mut bytes = [1_u8; 16];
    let four = region(&mut bytes[..4]);
    assert!(catch_unwind(|| four.write(&[0; 5])).is_err());
    assert!(catch_unwind(|| four.after(5)).is_err());
    assert!(catch_unwind(|| four.after(2).bytes(3).len()).is_err());
    assert!(catch_unwind(|| four.number(&SIZE)).is_err());
    assert!(catch_unwind(|| four.set_number(&SIZE, 0)).is_err());
    assert!(catch_unwind(|| four.set_pointer(0)).is_err());
    assert!(catch_unwind(|| Region::default().write(&[0])).is_err());
    four.after(2).write(&[2, 3]);
    assert_eq!(bytes[..6], [1, 1, 2, 3, 1, 1]);
}

#[test]
fn an_array_has_the_length_that_the_caller_states() {
    let params = [Shape::Input { size: 2, len: At(&[1]), kept: false }, NUMBER];
    let mut bytes = *b"abcdef";
    let at = region(&mut bytes).address();
    assert_eq!(capture(&params, &[at, 2]).unwrap()[0].input(), Some(&b"abcd"[..]));
    assert_eq!(capture(&params, &[0, 2]).unwrap()[0].input(), None);
    assert!(capture(&params, &[at, usize::MAX]).is_err());
}

#[test]
fn a_cursor_must_lie_inside_an_array_that_is_not_null() {
    let counts = Counts::Position(2);
    let cursor = Cursor { output: true, active: true, len: 1, counts, total: &[] };
    let params = [Shape::Cursor(Box::leak(Box::new(cursor))), NUMBER, NUMBER];
    let mut bytes = [0_u8; 8];
    let at = region(&mut bytes).address();
    let Value::Transfer(rest) = &capture(&params, &[at, 8, 3]).unwrap()[0] else { panic!() };
    assert_eq!((rest.region.address(), rest.region.len()), (at + 3, 5));
    assert!(capture(&params, &[at, 8, 9]).is_err());
    assert!(capture(&params, &[0, 8, 0]).is_err());
}

#[test]
fn a_blank_outcome_fills_outputs_and_leaves_inputs() {
    let cell = |read| Shape::Cell { to: &Type { size: 8, shape: NUMBER }, read, write: true };
    let mut words = [9_usize; 2];
    let at = region(&mut words).address();
    let blank = Blank { result: 0, message: 0, token: 0 };
    with_frame(&[cell(false), cell(true), cell(false)], &[at, at + 8, 0], |it| blank.write(&it));
    assert_eq!(words, [0, 9]);
}

#[test]
fn appending_grows_a_block_that_the_caller_can_release() {
    let append =
        Append { input: 0, param: 0, through: &[8], ptr: 0, len: 8, capacity: None, result: 0 };
    let mut writer = [empty_array(), 0];
    let mut holder = [0, region(&mut writer).address()];
    with_frame(&[Shape::Ignored], &[region(&mut holder).address()], |frame| {
        [b"ab", b"cd"].iter().for_each(|bytes| frame.append(&append, *bytes).unwrap());
    });
    let params = [Shape::Input { size: 1, len: At(&[1]), kept: false }, NUMBER];
    assert_eq!(capture(&params, &writer).unwrap()[0].input(), Some(&b"abcd"[..]));
    with_frame(&[Shape::Ignored], &writer[..1], |frame| frame.release());
}
