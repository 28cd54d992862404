#![allow(unsafe_code)]

use super::*;
use crate::drop_in::caller::{CallerFunction, Frame, Region, Transfer, Value, static_copy};
use crate::drop_in::table::Expr::{At, Int};
use crate::drop_in::table::{Counts, Cursor, Expr, Function, Kept, Number, Operator, Owner, Shape};
use crate::drop_in::tests::{COUNT, I64, LIBRARY, NUMBER, TEXT, address, word};
use crate::{Context, FaultKind, Result};

/// Returns its second argument.
const ECHO: Function = Function { slots: &[COUNT, NUMBER, NUMBER], ..Function::DEFAULT };
/// Fills an array with sevens, and claims to have written as many as its third argument says.
const FILL: Function = Function {
    export: 1,
    slots: &[
        word(Shape::Output {
            size: 1,
            len: At(&[1]),
            written: Some(At(&[3])),
            capacity: Some(1),
            kept: false,
        }),
        NUMBER,
        NUMBER,
        NUMBER,
    ],
    ..Function::DEFAULT
};

struct NoCallbacks;

impl Callbacks for NoCallbacks {
    fn add(&self, _: &mut Context, _: CallerFunction) -> Result<(u64, Kept)> {
        unreachable!("no table has a callback")
    }

    fn context(&self, _: usize, _: bool) -> u64 {
        0
    }
}

/// The result that is delivered, or `None` if the answer is refused, which must be a fault.
fn answer(function: Function, args: &[i64]) -> Option<i64> {
    let (function, mut result) = (&*Box::leak(Box::new(function)), 0_i64);
    // SAFETY: each test passes the words that its table describes.
    let region = |word: *const i64| unsafe { Region::new(word.cast(), 8) };
    let args: Vec<_> = args.iter().map(|arg| region(arg)).collect();
    // SAFETY: as above.
    let frame = unsafe { Frame::new(function, &args, region(&raw mut result)) };
    let values: Vec<Value> = frame.capture(|_| unreachable!("no table has a handle")).unwrap();
    let (scratch, kept) = Default::default();
    let mut call =
        GuestCall { function, callbacks: &NoCallbacks, observed: &[("width", 4)], scratch, kept };
    match LIBRARY.with_instance(function, |it| it.enter(|cx| call.run(cx, values, None))) {
        Ok(answer) => answer.deliver(frame.result(), 0).unwrap(),
        Err(error) => {
            assert_eq!(error.fault().map(|it| it.kind()), Some(FaultKind::Corrupt), "{error}");
            return None;
        }
    }
    Some(result)
}

#[test]
fn output_reaches_the_caller_only_if_its_count_fits() {
    let mut bytes = [0_u8; 6];
    assert_eq!(answer(FILL, &[address(&raw mut bytes), 4, 5]), None);
    assert_eq!(answer(FILL, &[address(&raw mut bytes), 4, -1]), None);
    assert_eq!(bytes, [0; 6]);
    assert_eq!(answer(FILL, &[address(&raw mut bytes), 4, 3]), Some(3));
    assert_eq!(bytes, [7, 7, 7, 0, 0, 0]);
}

#[test]
fn no_output_is_written_before_the_last_check_has_passed() {
    const OUTPUT: Shape =
        Shape::Output { size: 1, len: At(&[1]), written: None, capacity: None, kept: false };
    const TEXT_RESULT: Shape = Shape::Text { optional: false, owner: Owner::Forever };
    const FILL_AND_NAME: Function =
        Function { slots: &[word(OUTPUT), NUMBER, NUMBER, word(TEXT_RESULT)], ..FILL };
    let mut bytes = [0_u8; 2];
    assert_eq!(answer(FILL_AND_NAME, &[address(&raw mut bytes), 2, TEXT + (1 << 32)]), None);
    assert_eq!(bytes, [0; 2]);
    let copy = answer(FILL_AND_NAME, &[address(&raw mut bytes), 2, TEXT]).unwrap();
    assert_eq!(copy as usize, static_copy(c"text").unwrap());
    assert_eq!(bytes, [7; 2]);
}

#[test]
fn a_result_must_be_one_that_the_table_allows() {
    const BOOLEAN: Shape = Shape::Number(Number { valid: &[0, 1], ..I64 });
    const TO_BOOLEAN: Function = Function { slots: &[COUNT, NUMBER, word(BOOLEAN)], ..ECHO };
    const CODED: Function = Function { codes: &[0, 4], ..ECHO };
    const TELLING: Function = Function { tells: &[("width", At(&[2]))], ..ECHO };
    assert_eq!([1, 2].map(|code| answer(TO_BOOLEAN, &[0, code])), [Some(1), None]);
    assert_eq!([4, 5].map(|code| answer(CODED, &[0, code])), [Some(4), None]);
    assert_eq!([4, 5].map(|code| answer(TELLING, &[0, code])), [Some(4), None]);
}

#[test]
fn a_check_that_cannot_be_evaluated_fails() {
    const SHARE: Expr = Expr::Op(&Int(8), Operator::Divide, &At(&[2]));
    const CUBE: Expr = Expr::Op(
        &At(&[2]),
        Operator::Multiply,
        &Expr::Op(&At(&[2]), Operator::Multiply, &At(&[2])),
    );
    let checks = [
        (|| Function { ensures: Some(SHARE), ..ECHO }) as fn() -> Function,
        || Function { failed: Some(SHARE), ..ECHO },
        || Function { tells: &[("share", SHARE)], ..ECHO },
    ];
    for function in checks {
        assert_eq!([2, 0].map(|code| answer(function(), &[0, code])), [Some(2), None]);
    }
    let cubed = |code| answer(Function { ensures: Some(CUBE), ..ECHO }, &[0, code]);
    assert_eq!([2, i64::MAX].map(cubed), [Some(2), None]);
}

#[test]
fn a_check_of_an_output_that_the_caller_declines_is_skipped() {
    const POSITIVE: Function =
        Function { ensures: Some(Expr::Op(&At(&[0]), Operator::Greater, &Int(0))), ..ECHO };
    assert_eq!(answer(POSITIVE, &[0, 1]), Some(1));
    assert_eq!(answer(POSITIVE, &[address(&mut 0_i64), 1]), None);
}

#[test]
fn a_cursor_cannot_move_beyond_its_array() {
    const CURSOR: Cursor =
        Cursor { output: false, active: true, len: 1, counts: Counts::Used, total: &[] };
    let array = Transfer { offered: 4, ..Default::default() };
    let used = |claim| cursor::used(&CURSOR, &array, &[Value::Absent, Value::Number(claim)]);
    assert_eq!([4, 5, -1].map(used), [Some(4), None, None]);

    const DOWN: Cursor = Cursor { counts: Counts::Down, ..CURSOR };
    let array = Transfer { guest: 100, moved_to: 103, ..array };
    let used = |left| cursor::used(&DOWN, &array, &[Value::Absent, Value::Number(left)]);
    assert_eq!([1, 2, 5].map(used), [Some(3), None, None]);
}
