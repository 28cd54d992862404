//! The raw layer, which needs no recipe.

#![forbid(unsafe_code)]

use sampler_sandbox::raw::{self, blob, colour, hooks, number, point, shape, wire};
use sampler_sandbox::runtime::Unaligned;
use sampler_sandbox::{ErrorKind, FaultKind, Result, Sandbox, Value};

#[test]
fn constants_keep_their_values() {
    assert_eq!((raw::NO_ROOM, raw::HALF, raw::FAVOURITE), (-2, 0.5, colour::Blue));
    assert_eq!(raw::GREETING, c"hello \"you\"");
}

#[test]
fn structs_and_unions_pass_by_value() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(sandbox.raw().point_scale(point { x: -2, y: 1.5 }, 3)?, point { x: -6, y: 4.5 });
    assert_eq!(sandbox.raw().meters_double(raw::meters { _0: 1.25 })?._0, 2.5);
    let mut one = number::default();
    one.set(number::real, 1.0)?;
    assert_eq!(sandbox.raw().number_negate(one)?.get(number::bits)?, (-1f32).to_bits());
    Ok(())
}

#[test]
fn fields_are_read_and_written_in_place() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!((shape::SIZE, shape::ALIGN), (56, 8));
    let corners = [point { x: 3, y: 0.0 }, point::default()];
    let buffer = sandbox.copy_in(&[shape { corners, ..shape::default() }])?;
    let ptr = buffer.ptr();
    sandbox.set(ptr.field(shape::corners).first().at(1).field(point::x), -5)?;
    sandbox.raw().shape_measure(ptr)?;
    assert_eq!(sandbox.get(ptr.field(shape::area))?, -15);
    assert_eq!(sandbox.get(sandbox.get(ptr)?.next)?.colour, colour::Red);

    let packed = sandbox.copy_in(&[wire { tag: 1, value: 0 }])?;
    sandbox.set(packed.ptr().field(wire::value), Unaligned(1000))?;
    assert_eq!(sandbox.raw().wire_value(packed.ptr())?, 1001);

    let flexible = sandbox.raw().blob_new(3)?;
    let len = sandbox.get(flexible.field(blob::len))? as usize;
    assert_eq!(sandbox.view(flexible.field(blob::data).first().span(len))?, [0, 10, 20]);
    Ok(())
}

#[test]
fn padding_never_carries_host_bytes() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let buffer = sandbox.copy_in(&[point { x: -1, y: 0.0 }])?;
    assert_eq!(sandbox.view(buffer.ptr().cast::<u8>().span(8))?, [255, 255, 0, 0, 0, 0, 0, 0]);
    Ok(())
}

#[test]
fn an_invalid_enum_or_bool_is_an_error() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!(sandbox.raw().colour_of(-2)?, colour::Blue);
    assert_eq!(sandbox.raw().colour_of(3).unwrap_err().to_string(), "3 is not a valid `colour`");

    let buffer = sandbox.copy_in(&[shape::default()])?;
    sandbox.set(buffer.ptr().field(shape::filled).cast::<u8>(), 2)?;
    assert_eq!(sandbox.get(buffer.ptr()).unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn a_pointer_in_a_union_still_knows_its_instance() -> Result<()> {
    let (mut sandbox, mut other) = (Sandbox::new()?, Sandbox::new()?);
    let mut value = number::default();
    value.set(number::text, other.copy_in_str("theirs")?.ptr())?;
    assert_eq!(sandbox.raw().number_negate(value).unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn keywords_and_names_that_differ_in_case_stay_apart() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    assert_eq!((sandbox.raw().match_(5, 3)?, sandbox.raw().MATCH()?), (2, 9));
    Ok(())
}

#[test]
fn each_instance_has_its_own_statics_and_one_run_of_the_constructors() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let (calls, primes) = (sandbox.raw().calls()?, sandbox.raw().primes()?);
    assert_eq!(sandbox.get(primes)?, [2, 3, 5, 7]);
    sandbox.set(calls, 1000)?;
    assert_eq!((sandbox.raw().read_state()?, Sandbox::new()?.raw().read_state()?), (1077, 82));

    sandbox.raw().fail_with(34)?;
    let errno = sandbox.errno()?;
    assert_eq!(sandbox.get(errno)?, 34);
    Ok(())
}

#[test]
fn variadic_and_long_parameter_lists_arrive() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let (kinds, text) = (sandbox.copy_in_str("iqids")?, sandbox.copy_in_str("four")?);
    let args = [(-1i8).into(), (1i64 << 40).into(), 20.into(), 0.5f32.into(), text.ptr().into()];
    assert_eq!(sandbox.raw().total(kinds.ptr(), &args)?, (1i64 << 40) as f64 + 23.5);

    let last = sandbox.copy_in(&[1000])?;
    let sum = sandbox.raw().many(
        200,
        1 << 40,
        -3,
        2.0,
        1,
        1,
        1,
        1,
        1,
        1,
        1,
        1,
        1,
        1,
        1,
        true,
        last.ptr(),
    )?;
    assert_eq!(sum, (1 << 40) + 1211);
    assert_eq!(sandbox.raw().widen(0xfd)?, -3);
    Ok(())
}

#[test]
fn function_pointers_work_in_both_directions() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let scale = sandbox.raw().scaler()?;
    let points = sandbox.copy_in(&[point::default(), point { x: 2, y: 3.0 }])?;
    sandbox.call_ptr(scale, (points.ptr(), points.ptr().at(1), 10))?;
    assert_eq!(sandbox.get(points.ptr())?, point { x: 20, y: 30.0 });

    let get = sandbox.callback::<raw::getter>(|cx, (c,)| cx.raw().match_(c.into(), 10))?;
    let table = sandbox.copy_in(&[hooks { get: get.ptr() }])?;
    assert_eq!(sandbox.raw().run_hook(table.ptr())?, -13);
    Ok(())
}

#[test]
fn an_overflow_of_the_c_stack_traps() -> Result<()> {
    let error = Sandbox::new()?.raw().recurse(0).unwrap_err();
    let fault = error.fault().unwrap();
    assert_eq!(
        (fault.kind(), fault.message()),
        (FaultKind::StackOverflow, "overflow of the C stack")
    );
    assert_eq!(fault.backtrace().next(), Some("recurse"));
    Ok(())
}

#[test]
fn a_panic_in_the_guest_brings_its_message_and_location() -> Result<()> {
    let error = Sandbox::new()?.raw().call_rust(4).unwrap_err();
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Panic);
    assert!(error.to_string().contains("the code is 4, at "), "{error}");
    assert!(error.to_string().contains("lib.rs:"), "{error}");
    Ok(())
}
