//! Whatever address a guest computes, an access succeeds only in bounds, and otherwise faults at
//! the very address that wasm's rules give, inside the reservation.

use std::fmt::Write;

use wasmify_sfi_runtime::Trap;

use crate::guest::{Guest, levels, load};

const SIZE: u64 = 65536;

/// An instruction, the bytes that it touches, and the operand that follows its address.
const ACCESSES: &[(&str, u64, &str)] = &[
    ("i32.load8_s", 1, ""),
    ("i32.load16_u", 2, ""),
    ("i32.load", 4, ""),
    ("i64.load8_u", 1, ""),
    ("i64.load16_s", 2, ""),
    ("i64.load32_s", 4, ""),
    ("i64.load", 8, ""),
    ("f32.load", 4, ""),
    ("f64.load", 8, ""),
    ("v128.load", 16, ""),
    ("v128.load8x8_s", 8, ""),
    ("v128.load16_splat", 2, ""),
    ("v128.load32_zero", 4, ""),
    ("v128.load64_lane", 8, "(v128.const i64x2 1 2)"),
    ("i32.store8", 1, "(i32.const 1)"),
    ("i32.store16", 2, "(i32.const 1)"),
    ("i32.store", 4, "(i32.const 1)"),
    ("i64.store32", 4, "(i64.const 1)"),
    ("i64.store", 8, "(i64.const -3000000000000)"),
    ("f32.store", 4, "(f32.const 1)"),
    ("f64.store", 8, "(f64.const 1)"),
    ("v128.store", 16, "(v128.const i64x2 1 2)"),
    ("v128.store16_lane", 2, "(v128.const i64x2 1 2)"),
];

/// The ways to compute an index that a compiler likes to fold into an address mode.
type Index = (&'static str, fn(u32, u32) -> u32);
const INDICES: &[Index] = &[
    ("(local.get 0)", |a, _| a),
    ("(i32.add (local.get 0) (local.get 1))", u32::wrapping_add),
    ("(i32.sub (local.get 0) (local.get 1))", u32::wrapping_sub),
    ("(i32.shl (local.get 0) (i32.const 3))", |a, _| a << 3),
    ("(i32.add (local.get 0) (i32.shl (local.get 1) (i32.const 2)))", |a, b| {
        a.wrapping_add(b << 2)
    }),
    ("(i32.add (i32.add (local.get 0) (local.get 1)) (i32.const -8))", |a, b| {
        a.wrapping_add(b).wrapping_sub(8)
    }),
    ("(i32.add (local.get 0) (i32.const 0x80000000))", |a, _| a.wrapping_add(1 << 31)),
    ("(i32.extend16_s (local.get 0))", |a, _| a as i16 as u32),
    ("(i32.wrap_i64 (i64.mul (i64.extend_i32_s (local.get 0)) (i64.const 9)))", |a, _| {
        a.wrapping_mul(9)
    }),
    ("(i32.const -1)", |_, _| u32::MAX),
];

const OFFSETS: [u64; 5] = [0, 7, (1 << 31) - 1, 1 << 31, u32::MAX as u64];
const OPERANDS: [u32; 10] =
    [0, 8, 65520, 65535, 65536, 1 << 29, (1 << 31) - 1, 1 << 31, -8i32 as u32, u32::MAX];

#[test]
fn every_access_stays_in_the_reservation() {
    let cases = || {
        let shapes = INDICES.iter().flat_map(|index| OFFSETS.map(|offset| (index, offset)));
        shapes
            .flat_map(|(index, offset)| ACCESSES.iter().map(move |access| (index, offset, access)))
            .enumerate()
    };
    let mut wat = "(module (memory 1)".to_owned();
    for (number, ((index, _), offset, (name, _, operand))) in cases() {
        let lane = if name.ends_with("lane") { "1" } else { "" };
        // The result is dropped: a load that nothing uses must trap all the same.
        let drop = if name.contains("load") { "drop" } else { "" };
        let access = format!("({name} offset={offset} {lane} {index} {operand}) {drop}");
        write!(wat, r#"(func (export "{number}") (param i32 i32) {access})"#).unwrap();
    }
    let module = load(&(wat + ")"));

    for level in levels() {
        let mut guest = Guest::start(module, level, Vec::new()).unwrap();
        let (base, reservation) =
            (guest.instance.memory().as_ptr().addr(), guest.instance.reservation());
        assert!(base + module.reach() <= reservation.end);
        for (number, ((text, index), offset, (name, width, _))) in cases() {
            let seconds = if text.contains("local.get 1") {
                &[1, 1 << 30, 1 << 31, u32::MAX][..]
            } else {
                &[0]
            };
            for (a, b) in OPERANDS.into_iter().flat_map(|a| seconds.iter().map(move |b| (a, *b))) {
                let case =
                    || format!("{name} offset={offset} {text} with {a:#x} and {b:#x} at {level:?}");
                let start = u64::from(index(a, b)) + offset;
                // The upper halves of the words are rubbish, which must not count.
                let outcome =
                    guest.call(&number.to_string(), &[a, b].map(|it| u64::from(it) | 0xdead << 40));
                let Err(stop) = outcome else {
                    assert!(start + width <= SIZE, "no trap: {}", case());
                    continue;
                };
                let address = stop.address.unwrap_or_else(|| panic!("{stop:?}: {}", case()));
                let outside = start.max(SIZE)..start + width;
                assert_eq!(stop.trap, Trap::OutOfBounds, "{}", case());
                assert!(
                    reservation.contains(&address) && address - base < module.reach(),
                    "{}",
                    case()
                );
                assert!(outside.contains(&((address - base) as u64)), "{address:#x}: {}", case());
            }
        }
    }
}

#[test]
fn a_bulk_operation_is_done_whole_or_not_at_all() {
    const LENGTHS: [u32; 12] = [0, 1, 3, 8, 15, 16, 33, 64, 65, 65536, 1 << 31, u32::MAX];
    const PLACES: [u32; 9] = [0, 5, 65472, 65520, 65535, 65536, 65537, 1 << 31, u32::MAX];
    let segment: Vec<u8> = (b'a'..=b'z').cycle().take(64).collect();
    let mut wat = format!(r#"(module (memory 1) (data "{}")"#, segment.escape_ascii());
    for operation in ["copy", "fill", "init 0"] {
        let constants = LENGTHS.map(|len| (len.to_string(), format!("(i32.const {len})")));
        for (name, len) in
            constants.into_iter().chain([("any".to_owned(), "(local.get 2)".to_owned())])
        {
            let body = format!("(memory.{operation} (local.get 0) (local.get 1) {len})");
            write!(wat, r#"(func (export "{operation} {name}") (param i32 i32 i32) {body})"#)
                .unwrap();
        }
    }
    let module = load(&(wat + ")"));
    let first: Vec<u8> = (0..SIZE).map(|at| (at % 251) as u8).collect();

    for level in levels() {
        let mut guest = Guest::start(module, level, Vec::new()).unwrap();
        let triples = LENGTHS
            .iter()
            .flat_map(|len| PLACES.iter().flat_map(move |to| PLACES.map(|from| [*to, from, *len])));
        for (operands, operation) in
            triples.flat_map(|it| ["copy", "fill", "init 0"].map(|name| (it, name)))
        {
            let [to, from, len] = operands.map(|it| it as usize);
            let bytes = match operation {
                "copy" => first.get(from..from + len).map(<[u8]>::to_vec),
                "fill" => (len <= first.len()).then(|| vec![from as u8; len]),
                _ => segment.get(from..from + len).map(<[u8]>::to_vec),
            };
            let mut expected = first.clone();
            let fits = bytes
                .zip(expected.get_mut(to..to + len))
                .map(|(bytes, place)| place.copy_from_slice(&bytes));
            for name in [format!("{operation} any"), format!("{operation} {len}")] {
                guest.instance.memory_mut().copy_from_slice(&first);
                let stop = guest.call(&name, &operands.map(u64::from)).err();
                let case = format!("{name} with {operands:?} at {level:?}");
                assert_eq!(
                    stop.as_ref().map(|stop| stop.trap),
                    fits.is_none().then_some(Trap::OutOfBounds),
                    "{case}"
                );
                let address = stop.and_then(|stop| stop.address);
                assert!(
                    address.is_none_or(|at| guest.instance.reservation().contains(&at)),
                    "{case}"
                );
                assert!(guest.instance.memory() == expected, "{case}");
            }
        }
    }
}

#[test]
fn long_copies_keep_their_direction_across_pieces() {
    let module = load(
        r#"(module (memory 40) (func (export "copy") (param i32 i32 i32)
            (memory.copy (local.get 0) (local.get 1) (local.get 2))))"#,
    );
    let mut guest = Guest::start(module, levels()[0], Vec::new()).unwrap();
    let mut expected: Vec<u8> = (0..40 * SIZE).map(|at| (at % 251) as u8).collect();
    guest.instance.memory_mut().copy_from_slice(&expected);
    for (to, from, len) in [(9, 1000, 2_000_001), (70_000, 3, 1_500_000)] {
        expected.copy_within(from..from + len, to);
        guest.call("copy", &[to, from, len].map(|it| it as u64)).unwrap();
        assert!(guest.instance.memory() == expected);
    }
}

/// LLVM takes a load from `gs:0` for the base of `gs` unless it is told not to.
#[test]
fn address_zero_is_memory_like_any_other() {
    let module = load(
        r#"(module (memory 1) (table 4 funcref) (elem (i32.const 2) $seven) (data (i32.const 0) "\02")
            (func $seven (result i64) (i64.const 7))
            (func (export "run") (param i64) (result i64)
                (i64.add (i64.add (i64.load (i32.const 0)) (i64.shl (local.get 0) (i64.const 2)))
                    (call_indirect (result i64) (i32.load (i32.const 0))))))"#,
    );
    for level in levels() {
        assert_eq!(
            Guest::start(module, level, Vec::new()).unwrap().call("run", &[10]).unwrap(),
            [49]
        );
    }
}
