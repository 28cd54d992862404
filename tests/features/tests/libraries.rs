//! The allocator, libc and libc++ of a guest. The checks are in `libraries-sys/c`.

#![forbid(unsafe_code)]

use libraries_sandbox::{FaultKind, Result, Sandbox};

macro_rules! checks {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() -> Result<()> {
            assert_eq!(Sandbox::new()?.raw().$name()?, 0, "the line that failed");
            Ok(())
        }
    )*};
}

checks!(
    check_heap_churn,
    check_heap_reuse,
    check_heap_exhaustion,
    check_memory_functions,
    check_long_double,
    check_longjmp,
    check_posix,
    check_exceptions,
    check_standard_library
);

#[test]
fn an_uncaught_exception_is_a_fault_with_its_type_and_message() -> Result<()> {
    let error = Sandbox::new()?.raw().throw_uncaught().unwrap_err();
    let fault = error.fault().expect("a fault");
    assert_eq!(fault.kind(), FaultKind::Exception);
    let message = fault.message();
    assert!(message.contains("std::out_of_range: too deep"), "{message}");
    Ok(())
}

#[test]
fn a_declaration_may_leave_out_the_result() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let cell = sandbox.alloc::<i32>(1)?;
    sandbox.raw().store(cell.ptr(), 7)?;
    assert_eq!(sandbox.get(cell.ptr())?, 7);
    Ok(())
}

#[test]
fn a_declaration_that_works_natively_works() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(sandbox.raw().widths(1 << 32 | 5, 1)?, -3);
    let count = sandbox.alloc::<isize>(1)?;
    (0..3).try_for_each(|_| sandbox.raw().bump(count.ptr(), 1 << 40))?;
    assert_eq!(sandbox.get(count.ptr())?, 3 << 40);
    Ok(())
}

#[test]
fn instances_of_a_snapshot_draw_their_own_random_numbers() -> Result<()> {
    let options = libraries_sandbox::runtime::PoolOptions::new(1).share_entropy();
    let (pool, _) = Sandbox::builder().pool_with(options, |cx| cx.raw().draw())?;
    let draw = || pool.get()?.raw().draw();
    assert_ne!(draw()?, draw()?);
    Ok(())
}
