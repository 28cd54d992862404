//! Calls each generated function in C and in Rust, natively and sandboxed, with the same random
//! arguments. `WASMIFY_SEED=7 scripts/compat differential` tries another program.

#[path = "../program-sys/generator/random.rs"]
mod random;

use std::ffi::c_void;

use program_sandbox::{Ptr, Result, Sandbox, Void, raw};
use program_sys as native;
use random::Random;

const CALLS: usize = 100;
const ARRAY_LEN: usize = 3;

/// A scalar of either side, made from 64 bits and shown as 64 bits.
trait Bits {
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($($ty:ty),+: |$bits:ident| $of:expr, |$it:ident| $shown:expr;)*) => {$($(
        impl Bits for $ty {
            fn of($bits: u64) -> Self {
                $of
            }

            fn bits(self) -> u64 {
                let $it = self;
                $shown
            }
        }
    )+)*};
}

// Floats and pointers keep to the ranges that the generator gives them.
bits! {
    u8, i16, i32, u32, i64, isize, usize: |bits| bits as Self, |it| it as u64;
    u64: |bits| bits, |it| it;
    f32, f64: |bits| bits as i64 as Self / 4.0, |it| it.to_bits() as _;
    *mut c_void: |bits| (bits & 0x7fff_ffff) as Self, |it| it as u64;
    Ptr<Void>: |bits| Ptr::from_address(bits as u32 & 0x7fff_ffff), |it| it.address().into();
}

struct Comparison {
    random: Random,
    differences: Vec<String>,
    cases: usize,
}

impl Comparison {
    /// Each side answers with the results of its C and of its Rust.
    fn case(
        &mut self,
        name: &str,
        arguments: usize,
        native: impl Fn(&[u64]) -> [Vec<u64>; 2],
        sandboxed: impl Fn(&mut Sandbox, &[u64]) -> Result<[Vec<u64>; 2]>,
    ) {
        let mut sandbox = Sandbox::new().unwrap();
        self.cases += 1;
        for _ in 0..CALLS {
            let args: Vec<_> = (0..arguments).map(|_| self.random.number()).collect();
            let expected = native(&args);
            assert_eq!(expected[0], expected[1], "the generator's {name} differs in C and in Rust");
            let found = sandboxed(&mut sandbox, &args).map_err(|error| error.to_string());
            if found.as_ref() != Ok(&expected) {
                let expected = &expected[0];
                return self
                    .differences
                    .push(format!("{name}{args:x?}: {found:x?}, not {expected:x?}"));
            }
        }
    }
}

/// The next argument, as the type that its place has.
fn next<T: Bits>(args: &mut std::slice::Iter<u64>) -> T {
    T::of(*args.next().unwrap())
}

#[test]
fn every_result_is_the_native_one() {
    assert_eq!(raw::SEED, native::SEED, "the sandbox is stale; run `wasmify build`");
    let mut all = Comparison { random: Random(native::SEED), differences: Vec::new(), cases: 0 };

    // SAFETY, for every block in this macro: the generated functions are defined for all values of
    // `Bits::of`, each array comes with its length, and zeros are valid for every field.
    macro_rules! case {
        (function $c:ident $rust:ident, $($arg:ident)+) => {
            all.case(
                stringify!($c),
                [$(stringify!($arg)),+].len(),
                |args| [native::$c, native::$rust].map(|function| {
                    let args = &mut args.iter();
                    $(let $arg = next(args);)+
                    vec![unsafe { function($($arg),+) }.bits()]
                }),
                |sandbox, args| {
                    let args = &mut args.iter();
                    $(let $arg = next(args);)+
                    let c = sandbox.raw().$c($($arg),+)?;
                    Ok([c, sandbox.raw().$rust($($arg),+)?].map(|it| vec![it.bits()]))
                },
            )
        };
        (
            record $ty:ident, $c:ident $rust:ident, $c_array:ident $rust_array:ident,
            $([$($path:tt)+])+
        ) => {{
            let leaves = [$(stringify!($($path)+)),+].len();
            let make_native = |args: &mut std::slice::Iter<u64>| {
                let mut it: native::$ty = unsafe { std::mem::zeroed() };
                $(it $($path)+ = next(args);)+
                it
            };
            let make = |args: &mut std::slice::Iter<u64>| {
                let mut it = [raw::$ty::default()];
                $(it[0] $($path)+ = next(args);)+
                it[0]
            };
            let show_native = |it: &native::$ty| vec![$(it $($path)+.bits()),+];
            let show = |it: &raw::$ty| vec![$(it $($path)+.bits()),+];
            all.case(
                stringify!($c),
                leaves + 1,
                |args| [native::$c, native::$rust].map(|function| {
                    let args = &mut args.iter();
                    show_native(&unsafe { function(make_native(args), next(args)) })
                }),
                |sandbox, args| {
                    let args = &mut args.iter();
                    let (old, salt) = (make(args), next(args));
                    let c = sandbox.raw().$c(old, salt)?;
                    Ok([show(&c), show(&sandbox.raw().$rust(old, salt)?)])
                },
            );
            all.case(
                stringify!($c_array),
                leaves * ARRAY_LEN,
                |args| [native::$c_array, native::$rust_array].map(|function| {
                    let args = &mut args.iter();
                    let mut array = [(); ARRAY_LEN].map(|()| make_native(args));
                    let size = unsafe { function(array.as_mut_ptr(), ARRAY_LEN) };
                    array.iter().flat_map(show_native).chain([size.bits()]).collect()
                }),
                |sandbox, args| {
                    let args = &mut args.iter();
                    let array = [(); ARRAY_LEN].map(|()| make(args));
                    let (c, rust) = (sandbox.copy_in(&array)?, sandbox.copy_in(&array)?);
                    let c_size = sandbox.raw().$c_array(c.ptr(), ARRAY_LEN)?;
                    let rust_size = sandbox.raw().$rust_array(rust.ptr(), ARRAY_LEN)?;
                    let (c, rust) = (sandbox.copy_out(&c)?, sandbox.copy_out(&rust)?);
                    Ok([(c, c_size), (rust, rust_size)].map(|(array, size)| {
                        array.iter().flat_map(show).chain([size.bits()]).collect()
                    }))
                },
            );
        }};
    }
    native::for_each_case!(case);

    let (count, cases, seed) = (all.differences.len(), all.cases, native::SEED);
    assert!(
        count == 0,
        "{count} of {cases} cases differ with seed {seed}:\n{}",
        all.differences.join("\n")
    );
    println!("{cases} cases agree with seed {seed}");
}
