//! C has the 8 MiB of stack that Linux gives it.

#![forbid(unsafe_code)]

use hazards_sandbox::{FaultKind, Limits, Result, Sandbox};

fn fault<T>(result: Result<T>) -> Option<FaultKind> {
    Some(result.err()?.fault()?.kind())
}

#[test]
fn frames_of_2_and_7_mib_work() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(sandbox.raw().stack_frame_2_mib()?, 2 << 10);
    assert_eq!(sandbox.raw().stack_frame_7_mib()?, 7 << 10);
    assert_eq!(sandbox.raw().stack_array(7 << 10)?, 7 << 10);
    assert_eq!(sandbox.raw().stack_recurse(7 << 4)?, 7 << 10);
    Ok(())
}

#[test]
fn a_deep_frame_leaves_the_heap_alone() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let buffer = sandbox.copy_in(&vec![0xa5u8; 1 << 20])?;
    sandbox.raw().stack_frame_7_mib()?;
    assert!(sandbox.view(&buffer)?.iter().all(|byte| *byte == 0xa5));
    Ok(())
}

#[test]
fn frames_of_9_mib_and_more_overflow() -> Result<()> {
    let overflow = Some(FaultKind::StackOverflow);
    assert_eq!(fault(Sandbox::new()?.raw().stack_frame_9_mib()), overflow);
    assert_eq!(fault(Sandbox::new()?.raw().stack_recurse(9 << 4)), overflow);
    // The larger ones reach past the whole stack and whatever lies below it. A function that calls
    // no other need not store its stack pointer, and then the runtime sees only a wild access.
    for mib in [9, 12, 16, 64] {
        let kind = fault(Sandbox::new()?.raw().stack_array(mib << 10));
        assert!([overflow, Some(FaultKind::OutOfBounds)].contains(&kind), "{mib} MiB: {kind:?}");
    }
    Ok(())
}

#[test]
fn the_whole_stack_is_back_after_an_overflow_and_a_reset() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(fault(sandbox.raw().stack_recurse(9 << 4)), Some(FaultKind::StackOverflow));
    sandbox.reset()?;
    assert_eq!(sandbox.raw().stack_frame_7_mib()?, 7 << 10);
    Ok(())
}

#[test]
fn a_memory_limit_below_the_size_of_the_stack_works_and_holds() -> Result<()> {
    let mut sandbox = Sandbox::with_limits(Limits::new().memory(2 << 20))?;
    assert_eq!(sandbox.raw().stack_array(512)?, 512);
    assert_eq!(sandbox.raw().heap_has(512 << 10)?, 1);
    assert_eq!(fault(sandbox.raw().heap_has(3 << 20)), Some(FaultKind::MemoryLimit));
    Ok(())
}
