//! A script's values as words.

use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::{WastArg, WastRet};

pub fn words(arg: &WastArg<'_>) -> Vec<u64> {
    let WastArg::Core(arg) = arg else { panic!("{arg:?} is for components") };
    vec![match arg {
        WastArgCore::I32(value) => value.cast_unsigned().into(),
        WastArgCore::I64(value) => value.cast_unsigned(),
        WastArgCore::F32(value) => value.bits.into(),
        WastArgCore::F64(value) => value.bits,
        WastArgCore::V128(value) => {
            let bits = u128::from_le_bytes(value.to_le_bytes());
            return vec![bits as u64, (bits >> 64) as u64];
        }
        WastArgCore::RefNull(_) => 0,
        WastArgCore::RefExtern(id) | WastArgCore::RefHost(id) => u64::from(*id) + 1,
    }]
}

pub fn are_expected(mut words: &[u64], expected: &[WastRet<'_>]) -> bool {
    expected.iter().all(|expected| {
        let WastRet::Core(expected) = expected else { return false };
        let len = if matches!(expected, WastRetCore::V128(_)) { 2 } else { 1 };
        let bits = |words: &[u64]| words.iter().rfold(0, |all, word| all << 64 | u128::from(*word));
        words.split_off(..len).is_some_and(|value| matches(bits(value), expected))
    }) && words.is_empty()
}

fn matches(bits: u128, expected: &WastRetCore<'_>) -> bool {
    let single = |bits, it: &_| float(bits, 32, it, |value: &wast::token::F32| value.bits.into());
    let double = |bits, it: &_| float(bits, 64, it, |value: &wast::token::F64| value.bits);
    match expected {
        WastRetCore::I32(value) => bits == value.cast_unsigned().into(),
        WastRetCore::I64(value) => bits == value.cast_unsigned().into(),
        WastRetCore::F32(pattern) => single(bits as u64, pattern),
        WastRetCore::F64(pattern) => double(bits as u64, pattern),
        WastRetCore::V128(pattern) => match pattern {
            V128Pattern::I8x16(all) => lanes(bits, all, |got, it| got as i8 == *it),
            V128Pattern::I16x8(all) => lanes(bits, all, |got, it| got as i16 == *it),
            V128Pattern::I32x4(all) => lanes(bits, all, |got, it| got as i32 == *it),
            V128Pattern::I64x2(all) => lanes(bits, all, |got, it| got as i64 == *it),
            V128Pattern::F32x4(all) => lanes(bits, all, |got, it| single(got & 0xffff_ffff, it)),
            V128Pattern::F64x2(all) => lanes(bits, all, double),
        },
        WastRetCore::RefNull(_) => bits == 0,
        WastRetCore::RefExtern(Some(id)) | WastRetCore::RefHost(id) => bits == u128::from(*id) + 1,
        WastRetCore::RefExtern(None) | WastRetCore::RefFunc(_) => bits != 0,
        WastRetCore::Either(choices) => choices.iter().any(|choice| matches(bits, choice)),
        _ => false,
    }
}

fn lanes<T>(bits: u128, all: &[T], matches: impl Fn(u64, &T) -> bool) -> bool {
    all.iter()
        .enumerate()
        .all(|(index, it)| matches((bits >> (index * 128 / all.len())) as u64, it))
}

fn float<T>(bits: u64, width: u32, pattern: &NanPattern<T>, exact: fn(&T) -> u64) -> bool {
    let quiet = if width == 32 { 0x7fc0_0000 } else { 0x7ff8 << 48 };
    match pattern {
        NanPattern::CanonicalNan => bits & !(1 << (width - 1)) == quiet,
        NanPattern::ArithmeticNan => bits & quiet == quiet,
        NanPattern::Value(value) => bits == exact(value),
    }
}
