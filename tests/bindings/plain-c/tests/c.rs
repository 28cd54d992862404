//! A folder of C, with no recipe.

#![forbid(unsafe_code)]

use packet_sandbox::{ErrorKind, FaultKind, Limits, Result, Sandbox, Value, raw};

#[test]
fn macros_are_constants_of_their_c_types() {
    assert_eq!(raw::PACKET_MAGIC, 0xfeed_f00d_u32);
    assert_eq!(raw::PACKET_MAX_WORDS, 1024_i32);
    assert_eq!(raw::PACKET_UNBALANCED, -3_i32);
    assert_eq!(raw::PACKET_LOAD, 0.75_f64);
    assert_eq!(raw::PACKET_NAME, c"packet");
    assert_eq!(raw::PACKET_HEADER_SIZE, raw::packet::SIZE as usize);
}

#[test]
fn a_static_inline_function_is_a_method() -> Result<()> {
    assert_eq!(Sandbox::new()?.raw().packet_size(3)?, raw::PACKET_HEADER_SIZE + 12);
    Ok(())
}

#[test]
fn names_that_the_crate_uses_get_an_underscore() -> Result<()> {
    let outer = raw::functions_ { types: raw::types_ { functions: raw::EXPORTS_ as i32 } };
    assert_eq!(Sandbox::new()?.raw().packet_unwrap(outer)?, 3);
    Ok(())
}

#[test]
fn rust_reads_the_bit_fields_that_c_wrote() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let packet = sandbox.raw().packet_new(0)?;
    let flags = sandbox.get(packet.field(raw::packet::flags))?;
    assert_eq!((flags.version()?, flags.urgent()?, flags.skew()?), (5, true, -7));
    assert_eq!((flags.kind()?, flags.sequence()?), (raw::PACKET_RESET, 0xfe_dcba_9876));
    Ok(())
}

#[test]
fn c_reads_the_bit_fields_that_rust_wrote() -> Result<()> {
    let mut flags = raw::packet_flags::default();
    flags.set_version(7)?;
    flags.set_skew(-16)?;
    flags.set_kind(raw::PACKET_ACK)?;
    flags.set_sequence(0x80_0000_0001)?;
    for too_wide in [flags.set_version(8), flags.set_skew(16), flags.set_sequence(1 << 40)] {
        assert_eq!(too_wide.unwrap_err().kind(), ErrorKind::Invalid);
    }
    let mut sandbox = Sandbox::new()?;
    let text = sandbox.raw().packet_describe(flags)?;
    assert_eq!(sandbox.view_str(text)?, "7 0 -16 1 8000000001");
    Ok(())
}

#[test]
fn a_flexible_array_member_is_viewed_in_place() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let packet = sandbox.raw().packet_new(5)?;
    let count = sandbox.get(packet.field(raw::packet::count))?;
    let words = packet.field(raw::packet::words).first().span(count.into());
    assert_eq!(sandbox.view(words)?, [0, 1, 4, 9, 16]);
    sandbox.view_mut(words)?[4] = 100;
    assert_eq!(sandbox.raw().packet_sum(packet)?, 114);
    Ok(())
}

#[test]
fn longjmp_returns_to_its_setjmp() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for (text, depth) in
        [("((((", raw::PACKET_TOO_DEEP), ("(()", raw::PACKET_UNBALANCED), ("()((()))", 3)]
    {
        let text = sandbox.copy_in_str(text)?;
        assert_eq!(sandbox.raw().packet_depth(text.ptr(), 3)?, depth);
    }
    Ok(())
}

/// Each jump makes an exception object, and together they are larger than the limit.
#[test]
fn longjmps_use_up_neither_memory_nor_stack() -> Result<()> {
    const JUMPS: i32 = 200_000;
    let mut sandbox = Sandbox::with_limits(Limits::new().memory(2 << 20))?;
    let text = sandbox.copy_in_str("((((")?;
    assert_eq!(sandbox.raw().packet_count_errors(text.ptr(), 3, JUMPS)?, JUMPS);
    for _ in 0..JUMPS {
        assert_eq!(sandbox.raw().packet_depth(text.ptr(), 3)?, raw::PACKET_TOO_DEEP);
    }
    assert!(!sandbox.raw().packet_new(u16::MAX)?.is_null());
    Ok(())
}

#[test]
fn a_longjmp_with_no_setjmp_is_a_fault() -> Result<()> {
    let error = Sandbox::new()?.raw().packet_jump_nowhere().unwrap_err();
    assert_eq!(error.fault().expect("a fault").kind(), FaultKind::Exception);
    Ok(())
}
