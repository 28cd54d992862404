//! What is a SIGSEGV near address 0 natively is a fault in a sandbox.

#![forbid(unsafe_code)]

use std::fmt::Debug;

use hazards_sandbox::runtime::FnPtr;
use hazards_sandbox::{FaultKind, Limits, Ptr, Result, Sandbox, raw};

const OFFSETS: [isize; 9] = [0, 8, 4088, 4096, 65_536, 1 << 20, 3 << 20, 4 << 20, -(64 << 10)];

fn fault<T: Debug>(call: impl FnOnce(&mut Sandbox) -> Result<T>) -> Result<FaultKind, String> {
    match call(&mut Sandbox::new().unwrap()) {
        Ok(value) => Err(format!("it returned {value:?}")),
        Err(error) => error.fault().map(|fault| fault.kind()).ok_or(error.to_string()),
    }
}

#[test]
fn each_use_works_on_a_real_pointer() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for kind in 0..raw::NULL_USES {
        let buffer = sandbox.copy_in(&[0u8; 1 << 17])?;
        sandbox.raw().null_use_at(kind, buffer.ptr(), 8, 64 << 10)?;
    }
    Ok(())
}

#[test]
fn each_use_at_or_near_null_is_out_of_bounds() {
    for kind in 0..raw::NULL_USES {
        for offset in OFFSETS {
            // Short and long copies take different paths.
            for len in [1, 24, 64 << 10] {
                let found = fault(|it| it.raw().null_use_at(kind, Ptr::NULL, offset, len));
                assert_eq!(found, Ok(FaultKind::OutOfBounds), "use {kind}, {len} B at {offset}");
            }
        }
    }
}

#[test]
fn a_field_of_null_is_out_of_bounds() {
    assert_eq!(fault(|it| it.raw().null_near_field(Ptr::NULL)), Ok(FaultKind::OutOfBounds));
    assert_eq!(fault(|it| it.raw().null_far_field(Ptr::NULL)), Ok(FaultKind::OutOfBounds));
    assert_eq!(fault(|it| it.raw().null_set_far_field(Ptr::NULL)), Ok(FaultKind::OutOfBounds));
}

#[test]
fn an_element_of_null_is_out_of_bounds() {
    for index in [0, 1, 1000, 1 << 16, 1 << 19] {
        let found = fault(|it| it.raw().null_element(Ptr::NULL, index));
        assert_eq!(found, Ok(FaultKind::OutOfBounds), "element {index}");
    }
}

#[test]
fn a_null_that_the_compiler_sees_is_out_of_bounds() {
    assert_eq!(fault(|it| it.raw().null_literal()), Ok(FaultKind::OutOfBounds));
}

#[test]
fn a_call_of_null_is_a_bad_call() {
    assert_eq!(fault(|it| it.raw().null_call(FnPtr::NULL)), Ok(FaultKind::BadCall));
}

#[test]
fn null_stays_out_of_bounds_after_deep_frames_and_resets() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for offset in OFFSETS {
        sandbox.raw().stack_frame_7_mib()?;
        let error = sandbox.raw().null_use_at(raw::NULL_READ_BYTE, Ptr::NULL, offset, 1);
        let error = error.expect_err("a read near null");
        assert_eq!(error.fault().map(|it| it.kind()), Some(FaultKind::OutOfBounds), "at {offset}");
        sandbox.reset()?;
    }
    Ok(())
}

#[test]
fn null_is_out_of_bounds_under_a_small_memory_limit() -> Result<()> {
    let mut sandbox = Sandbox::with_limits(Limits::new().memory(2 << 20))?;
    let error = sandbox.raw().null_near_field(Ptr::NULL).unwrap_err();
    assert_eq!(error.fault().map(|it| it.kind()), Some(FaultKind::OutOfBounds));
    Ok(())
}
