//! C keeps special values and integers in pointers, and gets them back from the host unchanged.

#![forbid(unsafe_code)]

use answers_sandbox::runtime::FnPtr;
use answers_sandbox::{Ptr, Result, Sandbox, raw};

const BITS: [u64; 9] =
    [0, 1, 42, 1 << 31, u32::MAX as u64, 1 << 32, 0xdead_beef_0000_0010, u64::MAX - 1, u64::MAX];

#[test]
fn minus_one_is_the_largest_address_in_both_directions() -> Result<()> {
    let (mut sandbox, failed) = (Sandbox::new()?, Ptr::from_address(u32::MAX));
    assert_eq!(sandbox.raw().pointers_failed()?, failed);
    assert_eq!(sandbox.raw().pointers_failed()?.address(), u32::MAX);
    assert!(sandbox.raw().pointers_is_failed(failed)?);
    assert!(sandbox.raw().pointers_is_transient(FnPtr::from_address(u32::MAX))?);

    let stored = sandbox.copy_in(&[failed])?;
    assert_eq!(sandbox.raw().pointers_stored_bits(stored.ptr())?, u64::MAX);
    assert_eq!(sandbox.raw().pointers_variadic_bits(0, &[failed.into()])?, u64::MAX);
    let fail = sandbox.callback::<raw::pointer_fn>(move |_, _| Ok(failed))?;
    assert_eq!(sandbox.raw().pointers_call(fail.ptr(), 0)?, u64::MAX);
    Ok(())
}

#[test]
fn an_integer_of_the_hosts_is_that_integer_in_c() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for number in [0, 1, 42, 1 << 20, i32::MAX as u32] {
        assert_eq!(sandbox.raw().pointers_to_bits(Ptr::from_address(number))?, number.into());
        let back = sandbox.raw().pointers_from_bits(number.into())?;
        assert_eq!((back, back.address()), (Ptr::from_address(number), number));
    }
    Ok(())
}

#[test]
fn an_address_is_the_same_number_on_both_sides() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let text = sandbox.copy_in_str("text")?;
    let bits = sandbox.raw().pointers_to_bits(text.ptr().cast())?;
    assert_eq!(bits, text.ptr().address().into());
    let rest = sandbox.raw().pointers_from_bits(bits + 1)?;
    assert_eq!(sandbox.view_str(rest.cast())?, "ext");
    Ok(())
}

#[test]
fn any_bits_come_back_as_an_argument_or_through_memory() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for bits in BITS {
        let pointer = sandbox.raw().pointers_from_bits(bits)?;
        assert_eq!(pointer.is_null(), bits == 0, "{bits:#x}");
        assert_eq!(sandbox.raw().pointers_to_bits(pointer)?, bits);
        assert_eq!(sandbox.raw().pointers_variadic_bits(1, &[7.into(), pointer.into()])?, bits);

        let stored = sandbox.copy_in(&[Ptr::NULL, pointer])?;
        assert_eq!(sandbox.raw().pointers_stored_bits(stored.ptr().at(1))?, bits);
        assert_eq!(sandbox.get(stored.ptr().at(1))?, pointer);
    }
    Ok(())
}

#[test]
fn any_bits_come_back_from_a_callback() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let echo = sandbox.callback::<raw::pointer_fn>(|_, (pointer,)| Ok(pointer))?;
    for bits in BITS {
        assert_eq!(sandbox.raw().pointers_call(echo.ptr(), bits)?, bits);
    }
    Ok(())
}
