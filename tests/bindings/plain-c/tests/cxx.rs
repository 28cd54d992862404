//! A folder of C++, with no recipe.

#![forbid(unsafe_code)]

use calculator_sandbox::{Error, FaultKind, Limits, Result, Sandbox};

#[track_caller]
fn assert_uncaught(error: &Error, words: &str) {
    let fault = error.fault().expect("a fault");
    assert_eq!(fault.kind(), FaultKind::Exception);
    assert!(fault.message().contains(words), "{fault}");
}

#[test]
fn an_exception_unwinds_to_its_handler() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for (expression, value, error) in
        [("23+4*", 20, ""), ("2+", -1, "an operand is missing"), ("2?", -1, "unknown symbol ?")]
    {
        let expression = sandbox.copy_in_str(expression)?;
        assert_eq!(sandbox.raw().calculator_evaluate_or(expression.ptr(), -1)?, value);
        let what = sandbox.raw().calculator_last_error()?;
        assert_eq!(sandbox.view_str(what)?, error);
        assert_eq!(sandbox.raw().calculator_unfinished()?, 0);
    }
    Ok(())
}

#[test]
fn caught_exceptions_use_up_no_memory() -> Result<()> {
    let mut sandbox = Sandbox::with_limits(Limits::new().memory(2 << 20))?;
    let expression = sandbox.copy_in_str("2?")?;
    for _ in 0..50_000 {
        assert_eq!(sandbox.raw().calculator_evaluate_or(expression.ptr(), -1)?, -1);
    }
    Ok(())
}

#[test]
fn an_uncaught_exception_is_a_fault_until_a_reset() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let expression = sandbox.copy_in_str("2?")?;
    let error = sandbox.raw().calculator_evaluate(expression.ptr()).unwrap_err();
    assert_uncaught(&error, "std::invalid_argument: unknown symbol ?");
    assert_uncaught(&sandbox.raw().calculator_unfinished().unwrap_err(), "unknown symbol ?");

    sandbox.reset()?;
    let expression = sandbox.copy_in_str("67*")?;
    assert_eq!(sandbox.raw().calculator_evaluate(expression.ptr())?, 42);
    Ok(())
}

#[test]
fn an_uncaught_value_is_named_by_its_type() -> Result<()> {
    assert_uncaught(&Sandbox::new()?.raw().calculator_throw_number(3).unwrap_err(), "type int");
    Ok(())
}
