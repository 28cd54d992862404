//! Bindings that were generated on a 64-bit machine describe the guest too.

#![forbid(unsafe_code)]

use answers_sandbox::raw::{extent, payload, picture};
use answers_sandbox::{Result, Sandbox, Value};

#[test]
fn sizes_are_the_hosts() -> Result<()> {
    assert_eq!(picture::SIZE as usize, size_of::<answers_sys::picture>());
    assert_eq!(picture::ALIGN as usize, align_of::<answers_sys::picture>());

    let mut sandbox = Sandbox::new()?;
    let size = sandbox.copy_in(&[usize::MAX])?;
    sandbox.raw().layouts_measure(size.ptr())?;
    assert_eq!(sandbox.get(size.ptr())?, picture::SIZE as usize);
    Ok(())
}

#[test]
fn a_struct_crosses_by_pointer_and_by_value() -> Result<()> {
    let (mut sandbox, wide) = (Sandbox::new()?, extent { width: 5 << 32, height: 9 });
    let copy = sandbox.copy_in(&[wide])?;
    assert_eq!(sandbox.raw().layouts_area(copy.ptr())?, 45 << 32);
    assert_eq!(sandbox.raw().layouts_grow(wide, -2)?, extent { width: (5 << 32) - 2, height: 7 });
    Ok(())
}

#[test]
fn c_reads_each_field_that_rust_wrote() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let (name, mut number) = (sandbox.copy_in_str("sky")?, payload::default());
    number.set(payload::number, -6_000_000_000)?;
    let sky = picture {
        kind: b's',
        name: name.ptr(),
        depth: -8,
        strides: [-1, 5_000_000_000],
        extent: extent { width: 7_000_000_000, height: 3 },
        payload: number,
        flags: 65_535,
    };
    let pictures = sandbox.copy_in(&[picture::default(), sky])?;
    let text = sandbox.raw().layouts_describe(pictures.ptr(), 1)?;
    assert_eq!(sandbox.view_str(text)?, "s sky -8 -1 5000000000 7000000000 3 -6000000000 65535");
    Ok(())
}

#[test]
fn rust_reads_each_field_that_c_wrote() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let it = sandbox.raw().layouts_example()?;
    assert_eq!((it.kind, sandbox.view_str(it.name)?, it.depth), (b'e', "example", -3));
    assert_eq!((it.strides, it.extent), ([-1, 2], extent { width: 3, height: usize::MAX - 3 }));
    assert_eq!((it.payload.get(payload::number)?, it.flags), (-5, 6));
    Ok(())
}

#[test]
fn a_variable_has_its_declared_width() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let largest = sandbox.raw().layouts_largest()?;
    assert_eq!(sandbox.get(largest)?, usize::MAX);
    Ok(())
}
