//! C that relies on how Linux links, calls and fails. Each expected value is GCC's on x86-64, unless the
//! test says otherwise.

use habits_sandbox::{Result, Sandbox};

#[test]
fn every_file_is_linked() -> Result<()> {
    let mut habits = Sandbox::new()?;
    assert_eq!((habits.registered()?, habits.overridden()?), (1, 2));
    Ok(())
}

#[test]
fn a_function_can_be_called_through_a_pointer_of_another_type() -> Result<()> {
    let mut habits = Sandbox::new()?;
    assert_eq!((habits.fewer_parameters()?, habits.ignored_result()?), (5, 6));
    assert_eq!((habits.unread_parameter()?, habits.other_widths()?), (42, 42));
    assert_eq!((habits.mixed_registers()?, habits.through_void_pointer()?), (6.25, 2));
    assert_eq!(habits.cast_at_start()?, 5);
    Ok(())
}

#[test]
fn a_call_that_cannot_be_adapted_is_a_fault_that_names_its_caller() -> Result<()> {
    let error = Sandbox::new()?.lacking_argument().unwrap_err();
    assert!(format!("{:#}", error.fault().unwrap()).contains("lacking_argument"), "{error:#}");
    assert!(Sandbox::new()?.variadic_pointer().unwrap_err().fault().is_some());
    Ok(())
}

#[test]
fn files_may_disagree_on_a_prototype() -> Result<()> {
    assert_eq!(Sandbox::new()?.disagreeing_files()?, 4725);
    Ok(())
}

#[test]
fn code_for_linux_compiles_and_runs() -> Result<()> {
    let mut habits = Sandbox::new()?;
    assert_eq!((habits.scratch_file()?, habits.signal_details()?), (0, 0));
    assert_eq!(habits.is_little_endian()?, 1);
    Ok(())
}

#[test]
fn what_a_sandbox_lacks_fails_as_callers_expect() -> Result<()> {
    let mut habits = Sandbox::new()?;
    assert_eq!((habits.absent_calls()?, habits.has_caller()?), (0, 0));
    Ok(())
}
