//! A pointer or a length whose upper half is set is never taken for its lower half. That is right
//! in each case here, so a truncation would succeed.

#![forbid(unsafe_code)]

use std::fmt::Debug;

use hazards_sandbox::{ErrorKind, FaultKind, Result, Sandbox};

const UPPER_HALVES: [u32; 3] = [1, 0x8000_0000, u32::MAX];

/// Checks that `call` gives the truth with an upper half of 0, and an error with the others.
fn refused<T>(truth: T, call: impl Fn(&mut Sandbox, u32) -> Result<T>) -> Result<()>
where
    T: Debug + PartialEq,
{
    assert_eq!(call(&mut Sandbox::new()?, 0)?, truth);
    for upper in UPPER_HALVES {
        let result = call(&mut Sandbox::new()?, upper);
        assert!(result.is_err(), "an upper half of {upper:#x} gave {result:?}");
    }
    Ok(())
}

#[test]
fn no_access_goes_through_such_a_pointer() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let real = sandbox.raw().lie_pointer(0)?;
    for upper in UPPER_HALVES {
        let lie = sandbox.raw().lie_pointer(upper)?;
        assert_ne!(lie, real);
        let errors = [
            sandbox.get(lie).err(),
            sandbox.get(lie.at(1)).err(),
            sandbox.set(lie, b'p').err(),
            sandbox.view(lie.span(4)).err(),
            sandbox.view_mut(lie.span(4)).err(),
            sandbox.view_str(lie).err(),
            sandbox.copy_out(lie.span(4)).err(),
        ];
        assert_eq!(errors.map(|error| Some(error?.kind())), [Some(ErrorKind::Invalid); 7]);
    }
    assert_eq!(sandbox.view_str(real)?, "four");
    Ok(())
}

#[test]
fn a_pointer_in_memory_is_read_whole() -> Result<()> {
    refused(b'f', |sandbox, upper| {
        let stored = sandbox.raw().lie_stored_pointer(upper)?;
        sandbox.get(sandbox.get(stored)?)
    })
}

#[test]
fn a_function_pointer_is_called_whole() -> Result<()> {
    refused(4, |sandbox, upper| {
        let function = sandbox.raw().lie_function(upper)?;
        sandbox.call_ptr(function, ())
    })
}

#[test]
fn a_length_is_viewed_whole() -> Result<()> {
    refused(b"four".to_vec(), |sandbox, upper| {
        let (text, len) = (sandbox.raw().lie_pointer(0)?, sandbox.raw().lie_length(upper)?);
        Ok(sandbox.view(text.span(len))?.to_vec())
    })
}

#[test]
fn a_method_takes_a_string_whole() -> Result<()> {
    refused("four".to_owned(), |sandbox, upper| sandbox.lie_string(upper))
}

#[test]
fn a_method_takes_a_count_whole() -> Result<()> {
    refused(4, |sandbox, upper| Ok(sandbox.lie_written(upper, 16)?.len()))?;
    refused(4, |sandbox, upper| Ok(sandbox.lie_written_in_place(upper, 16)?.len()))
}

#[test]
fn a_method_takes_a_buffer_whole() -> Result<()> {
    let bytes = |sandbox: &mut Sandbox, in_pointer, in_length| {
        let buffer = sandbox.lie_buffer(in_pointer, in_length, usize::MAX)?;
        sandbox.copy_out(&buffer)
    };
    refused(b"four".to_vec(), |sandbox, upper| bytes(sandbox, upper, 0))?;
    refused(b"four".to_vec(), |sandbox, upper| bytes(sandbox, 0, upper))
}

#[test]
fn a_callback_takes_its_arguments_whole() -> Result<()> {
    let bytes = |sandbox: &mut Sandbox, in_pointer, in_length| {
        let mut seen = Vec::new();
        let visit = |_: &mut _, bytes| {
            seen = bytes;
            Ok(())
        };
        sandbox.lie_to_callback(visit, in_pointer, in_length)?;
        Ok(seen)
    };
    refused(b"four".to_vec(), |sandbox, upper| bytes(sandbox, upper, 0))?;
    refused(b"four".to_vec(), |sandbox, upper| bytes(sandbox, 0, upper))
}

#[test]
fn memset_and_memcpy_take_a_length_whole() -> Result<()> {
    let len = |upper: u32| 4 + (u64::from(upper) << 32);
    refused((), |sandbox, upper| {
        let to = sandbox.alloc::<u8>(4)?;
        sandbox.raw().heap_fill(to.ptr(), len(upper))
    })?;
    refused((), |sandbox, upper| {
        let (to, from) = (sandbox.alloc::<u8>(4)?, sandbox.raw().lie_pointer(0)?);
        sandbox.raw().heap_copy(to.ptr(), from, len(upper))
    })
}

#[test]
fn allocations_take_a_length_whole() -> Result<()> {
    for upper in UPPER_HALVES {
        let (mut sandbox, len) = (Sandbox::new()?, 16 + (u64::from(upper) << 32));
        assert!(sandbox.alloc::<u8>(len as usize).is_err());
        match sandbox.raw().heap_has(len) {
            Ok(has) => assert_eq!(has, 0, "malloc({len:#x})"),
            Err(error) => {
                assert_eq!(error.fault().map(|it| it.kind()), Some(FaultKind::MemoryLimit))
            }
        }
    }
    Ok(())
}
