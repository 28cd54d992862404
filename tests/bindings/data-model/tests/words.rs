//! `long` and `size_t` have 64 bits: in arithmetic, in the C library and across the boundary.

use std::ffi::{CStr, c_char};

use answers_sandbox::{Result, Sandbox, raw};
use answers_sys as native;

const LONGS: [i64; 7] = [0, -1, 1 << 31, 1 << 32, -(1 << 40) - 7, i64::MAX, i64::MIN];

// SAFETY, for every block in this file: the C reads only C strings and the arguments that its
// format names, and its text is copied before the thread's next call.

fn text(from_native: *const c_char) -> String {
    unsafe { CStr::from_ptr(from_native) }.to_str().unwrap().to_owned()
}

#[test]
fn products_do_not_wrap_at_32_bits() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for seconds in [1, 1_800_000_000, i32::MIN] {
        assert_eq!(sandbox.raw().words_millis(seconds)?, i64::from(seconds) * 1000);
    }
    assert_eq!(sandbox.raw().words_image_bytes(65_536, 50_000)?, 65_536 * 50_000 * 4);
    Ok(())
}

#[test]
fn a_hash_in_an_unsigned_long_is_the_native_one() -> Result<()> {
    let (mut sandbox, key) = (Sandbox::new()?, c"long enough to fill a word");
    let copy = sandbox.copy_in(key.to_bytes_with_nul())?;
    assert_eq!(sandbox.raw().words_hash(copy.ptr())?, unsafe { native::words_hash(key.as_ptr()) });
    Ok(())
}

#[test]
fn limits_sizes_and_conversions_are_the_native_ones() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let limits = sandbox.raw().words_limits()?;
    assert_eq!(sandbox.view_str(limits)?, text(unsafe { native::words_limits() }));
    Ok(())
}

#[test]
fn the_c_library_has_the_range_of_a_long() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for number in [c"-1", c"6000000000", c"-0x123456789ab", c"99999999999999999999"] {
        let (copy, ptr) = (sandbox.copy_in(number.to_bytes_with_nul())?, number.as_ptr());
        let expected = unsafe { (native::words_parse(ptr), native::words_parse_unsigned(ptr)) };
        assert_eq!(sandbox.raw().words_parse(copy.ptr())?, expected.0);
        assert_eq!(sandbox.raw().words_parse_unsigned(copy.ptr())?, expected.1);
    }
    assert_eq!(sandbox.raw().words_round(-123_456_789_012.5)?, -123_456_789_013);
    Ok(())
}

#[test]
fn arguments_and_results_cross_whole() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    for (value, by) in LONGS.into_iter().zip(LONGS.into_iter().rev()) {
        let found = sandbox.raw().words_scale(value as isize, by as usize, usize::MAX)?;
        assert_eq!(found as i64, unsafe { native::words_scale(value, by as u64, usize::MAX) });
    }
    Ok(())
}

#[test]
fn a_variadic_long_is_aligned_and_whole() -> Result<()> {
    let args = [1.into(), (1isize << 40).into(), (-2).into(), (-(1isize << 33)).into()];
    assert_eq!(Sandbox::new()?.raw().words_sum(2, &args)?, (1 << 40) - (1 << 33) - 1);
    Ok(())
}

#[test]
fn printf_takes_longs_sizes_and_pointers() -> Result<()> {
    let (mut sandbox, format) = (Sandbox::new()?, c"%d %ld %c %zx %s %lu %.1f");
    let (copy, word) = (sandbox.copy_in(format.to_bytes_with_nul())?, sandbox.copy_in_str("word")?);
    for long in LONGS.map(|long| long as isize) {
        let size = long as usize;
        let args = [7.into(), long.into(), b'c'.into(), size.into(), word.ptr().into()];
        let args = [&args[..], &[size.into(), 0.5.into()]].concat();
        let found = sandbox.raw().words_format(copy.ptr(), &args)?;
        let (format, c, word) = (format.as_ptr(), i32::from(b'c'), c"word".as_ptr());
        let expected = unsafe { native::words_format(format, 7, long, c, size, word, size, 0.5) };
        assert_eq!(sandbox.view_str(found)?, text(expected));
    }
    Ok(())
}

#[test]
fn callbacks_take_and_return_whole_words() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let invert = sandbox.callback::<raw::size_fn>(|_, (size,)| Ok(!size))?;
    for long in LONGS {
        assert_eq!(sandbox.raw().words_call_size(invert.ptr(), long as u64)?, !long as u64);

        let mut seen = None;
        let result = sandbox.with_callback::<raw::long_fn, _>(
            |_, args| Ok(seen.insert(args).1.rotate_left(32)),
            |cx, rotate| cx.raw().words_call_long(rotate, long),
        )?;
        assert_eq!(seen, Some((-1, long as isize, usize::MAX - 1)));
        assert_eq!(result, long.rotate_left(32));
    }
    Ok(())
}

#[test]
fn a_function_pointer_takes_and_returns_whole_words() -> Result<()> {
    let mut sandbox = Sandbox::new()?;
    let negate = sandbox.raw().words_negator()?;
    assert_eq!(sandbox.call_ptr(negate, (-1, 1 << 40, 1 << 33))?, 1 - (1 << 40) - (1 << 33));
    Ok(())
}
