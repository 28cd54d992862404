use super::Expr::{At, Int, Sum, Told};
use super::*;
use crate::drop_in::caller::Value;

const UNDEFINED: Result<i128, Unevaluable> = Err(Unevaluable::Undefined);
const BY_ZERO: Expr = Expr::Op(&Int(1), Operator::Divide, &Int(0));

fn value(expression: Expr) -> Result<i128, Unevaluable> {
    let most = Value::Number(u64::MAX.into());
    let scope = [most, Value::Null, Value::Absent, Value::Saved([1, 0, 255, 255].into())];
    expression.value(&scope, &[("width", 640)])
}

#[test]
fn arithmetic_does_not_wrap_at_the_size_of_a_c_type() {
    assert_eq!(value(Expr::Op(&At(&[0]), Operator::Add, &Int(1))), Ok(1 << 64));
    assert_eq!(value(Expr::Op(&Int(0), Operator::Subtract, &At(&[0]))), Ok(1 - (1 << 64)));
    assert_eq!(value(Expr::Op(&Int(-7), Operator::Divide, &Int(2))), Ok(-3));
    assert_eq!(value(Sum(3, const { &Number::new(2, false) })), Ok(65536));
    assert_eq!(value(Told("width")), Ok(640));
}

#[test]
fn overflow_and_division_by_zero_have_no_value() {
    assert_eq!(value(Expr::Op(&At(&[0]), Operator::Multiply, &At(&[0]))), UNDEFINED);
    assert_eq!(value(Expr::Op(&Int(i128::MIN), Operator::Divide, &Int(-1))), UNDEFINED);
    assert_eq!(value(Expr::Op(&BY_ZERO, Operator::Or, &Int(1))), UNDEFINED);
    assert_eq!(value(Told("height")), UNDEFINED);
    assert_eq!(value(At(&[2])), UNDEFINED);
}

#[test]
fn logic_evaluates_only_what_it_needs() {
    assert_eq!(value(Expr::Op(&Int(2), Operator::Or, &BY_ZERO)), Ok(1));
    assert_eq!(value(Expr::Op(&Int(0), Operator::And, &BY_ZERO)), Ok(0));
    assert_eq!(value(Expr::Op(&Int(1), Operator::And, &BY_ZERO)), UNDEFINED);
}

#[test]
fn a_check_without_a_value_fails_unless_the_caller_has_passed_null() {
    let scope = [Value::Null];
    assert!(BY_ZERO.for_check(&scope, &[]).is_err());
    assert_eq!(At(&[0]).for_check(&scope, &[]).unwrap(), None);
    assert_eq!(At(&[0, 3]).for_check(&scope, &[]).unwrap(), None);
    assert!(!BY_ZERO.holds(&scope) && !At(&[0]).holds(&scope));
}

#[test]
fn a_length_must_be_that_of_a_possible_array() {
    let bytes = |count: i128, size| Int(count).bytes(size, &[Value::Absent], &[]).ok();
    let most = isize::MAX as i128;
    assert_eq!([bytes(3, 4), bytes(most, 1)], [Some(12), Some(most as usize)]);
    assert_eq!([bytes(-1, 1), bytes(most + 1, 1), bytes(most, 4)], [None; 3]);
}

#[test]
fn an_unsigned_number_is_negative_only_down_to_its_lowest_code() {
    let code = Number { lowest: -2, ..Number::new(8, false) };
    assert_eq!(code.decode(u64::MAX - 1), -2);
    assert_eq!(code.decode(u64::MAX - 2), (u64::MAX - 2).into());
    assert_eq!(Number::new(1, true).decode(0x1ff), -1);
    assert_eq!(Number::new(1, false).decode(0x1ff), 255);
}
