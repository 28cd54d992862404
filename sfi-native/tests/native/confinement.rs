//! Whatever address a guest computes, an access succeeds only in bounds, and otherwise faults at
//! the very address that wasm's rules give, inside the reservation. In a lowered module the
//! address wraps at 32 bits, and stays inside the reservation too.

use std::fmt::Write;

use wasmify_sfi::{Error, LOWERED, Translation};
use wasmify_sfi_runtime::Trap;
use wasmify_sfi_runtime::abi::{MAX_ORIGIN, REACH};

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
        assert!(base + REACH as usize <= reservation.end);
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
                assert_eq!(stop.trap, Trap::OutOfBounds, "{}", case());
                // An address that does not fit in 32 bits is refused before the access.
                assert_eq!(stop.address.is_none(), start >> 32 != 0, "{}", case());
                let Some(address) = stop.address else { continue };
                let outside = start.max(SIZE)..start + width;
                assert!(
                    reservation.contains(&address) && address - base < REACH as usize,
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

/// The section that marks a module as lowered.
fn mark(contents: &[u8]) -> String {
    let text: Vec<_> = contents.iter().map(|byte| format!("\\{byte:02x}")).collect();
    format!(r#"(@custom "{LOWERED}" "{}")"#, text.concat())
}

/// An index as the lowering makes it, from an expression whose parameters have 64 bits.
fn lowered(index: &str, origin: u32) -> String {
    let narrowed =
        ["(local.get 0)", "(local.get 1)"].iter().fold(index.to_owned(), |index, local| {
            index.replace(local, &format!("(i32.wrap_i64 {local})"))
        });
    format!("(i32.sub {narrowed} (i32.const {origin}))")
}

/// For each level, a guest with these functions and the mark, and one without the mark.
fn twins(functions: &str, origin: u32) -> impl Iterator<Item = [Guest; 2]> + use<> {
    let modules = [mark(&origin.to_le_bytes()), String::new()]
        .map(|mark| load(&format!("(module {mark} (memory 1) {functions})")));
    let bytes: Vec<u8> = (0..SIZE).map(|at| (at % 251) as u8).collect();
    levels().into_iter().map(move |level| {
        modules.map(|module| {
            let mut guest = Guest::start(module, level, Vec::new()).unwrap();
            guest.instance.memory_mut().copy_from_slice(&bytes);
            guest
        })
    })
}

#[test]
fn a_lowered_access_stays_in_the_reservation_and_agrees_in_bounds() {
    let shapes = INDICES.iter().flat_map(|index| OFFSETS.map(|offset| (index, offset)));
    let all = shapes.flat_map(|(index, offset)| ACCESSES.iter().map(move |it| (index, offset, it)));
    // The step shares no factor with the number of instructions, so each meets many shapes.
    let cases: Vec<_> = all.step_by(4).enumerate().collect();
    for origin in [16 << 20, MAX_ORIGIN] {
        let mut functions = String::new();
        for (number, ((index, _), offset, (name, _, operand))) in &cases {
            let lane = if name.ends_with("lane") { "1" } else { "" };
            let result = name.split_once(".load").map_or("", |(ty, _)| ty);
            let access =
                format!("({name} offset={offset} {lane} {} {operand})", lowered(index, origin));
            write!(
                functions,
                r#"(func (export "{number}") (param i64 i64) (result {result}) {access})"#
            )
            .unwrap();
        }
        let near = OPERANDS.map(|it| it.wrapping_add(origin));
        let firsts = [&OPERANDS[..], &near, &[origin - 1, origin / 8, origin / 9 + 1]].concat();

        for [mut marked, mut plain] in twins(&functions, origin) {
            let (base, reservation) =
                (marked.instance.memory().as_ptr().addr(), marked.instance.reservation());
            let (zero, reach) = (base - origin as usize, base + REACH as usize);
            assert!(reservation.start <= zero && reach <= reservation.end);
            let mut agreed = 0;
            for (number, ((text, index), offset, (name, width, _))) in &cases {
                let seconds = if text.contains("local.get 1") {
                    &[1, 1 << 30, 1 << 31, u32::MAX][..]
                } else {
                    &[0]
                };
                for (a, b) in firsts.iter().flat_map(|a| seconds.iter().map(move |b| (*a, *b))) {
                    let case = || {
                        format!(
                            "{name} offset={offset} {text} with {a:#x} and {b:#x} from {origin:#x}"
                        )
                    };
                    let args = [u64::from(a) | 0xdead_beef << 32, u64::from(b) | 1 << 32];
                    let address = u64::from(index(a, b).wrapping_add(*offset as u32));
                    let fits =
                        address.checked_sub(origin.into()).is_some_and(|at| at + width <= SIZE);
                    match marked.call(&number.to_string(), &args) {
                        Err(stop) => {
                            assert_eq!((stop.trap, fits), (Trap::OutOfBounds, false), "{}", case());
                            let at = stop.address.unwrap_or_else(|| panic!("{stop:?}: {}", case()));
                            assert!((zero..reach).contains(&at), "{at:#x}: {}", case());
                            assert!(
                                (address..address + width).contains(&((at - zero) as u64)),
                                "{at:#x}: {}",
                                case()
                            );
                        }
                        Ok(_) if !fits => panic!("no trap: {}", case()),
                        // The sum has wrapped into memory, where wasm would trap.
                        Ok(_) if u64::from(index(a, b).wrapping_sub(origin)) + offset >= SIZE => {
                            plain.instance.memory_mut().copy_from_slice(marked.instance.memory());
                        }
                        Ok(result) => {
                            assert_eq!(
                                plain.call(&number.to_string(), &args).ok(),
                                Some(result),
                                "{}",
                                case()
                            );
                            assert!(
                                marked.instance.memory() == plain.instance.memory(),
                                "{}",
                                case()
                            );
                            agreed += 1;
                        }
                    }
                }
            }
            assert!(agreed > 200, "only {agreed} accesses are in bounds");
        }
    }
}

#[test]
fn a_lowered_bulk_operation_traps_where_wasm_does() {
    const ORIGIN: u32 = 16 << 20;
    const END: u32 = ORIGIN + SIZE as u32;
    const PLACES: [u32; 9] =
        [0, ORIGIN - 20, ORIGIN - 1, ORIGIN, ORIGIN + 5, END - 64, END - 1, END, u32::MAX];
    let [to, from] = ["(local.get 0)", "(local.get 1)"].map(|it| lowered(it, ORIGIN));
    let lengths = [0, 1, 3, 16, 33, 64, 65, u32::MAX];
    let mut functions = String::new();
    for len in lengths {
        for name in ["copy", "fill"] {
            let body = format!("(memory.{name} {to} {from} (i32.const {len}))");
            write!(functions, r#"(func (export "{name} {len}") (param i64 i64) {body})"#).unwrap();
        }
    }
    for [mut marked, mut plain] in twins(&functions, ORIGIN) {
        for name in lengths.iter().flat_map(|len| [format!("copy {len}"), format!("fill {len}")]) {
            for places in PLACES.into_iter().flat_map(|to| PLACES.map(|from| [to, from])) {
                let args = places.map(|it| u64::from(it) | 0xdead << 40);
                let [stop, expected] =
                    [&mut marked, &mut plain].map(|it| it.call(&name, &args).err());
                let (case, address) =
                    (format!("{name} {places:x?}"), stop.as_ref().and_then(|it| it.address));
                assert!(
                    address.is_none_or(|at| marked.instance.reservation().contains(&at)),
                    "{case}"
                );
                assert_eq!(stop.as_ref().map(|it| it.trap), expected.map(|it| it.trap), "{case}");
                if stop.is_some() {
                    // A piece of a short operation may have wrapped into memory before the trap.
                    plain.instance.memory_mut().copy_from_slice(marked.instance.memory());
                }
                assert!(marked.instance.memory() == plain.instance.memory(), "{case}");
            }
        }
    }
}

#[test]
fn a_lowered_memory_ends_where_its_addresses_do() {
    let grow = r#"(func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))"#;
    let [mut marked, _] = twins(grow, MAX_ORIGIN).next().unwrap();
    let pages = ((1 << 32) - u64::from(MAX_ORIGIN)) / SIZE;
    let answers = [pages, pages - 1, 1].map(|more| marked.call("grow", &[more]).unwrap()[0] as i32);
    assert_eq!(answers, [-1, 1, -1]);
}

#[test]
fn a_bad_mark_is_refused() {
    let translate = |contents: &[u8], pages: u64| {
        let wasm = wat::parse_str(format!("(module {} (memory {pages}))", mark(contents))).unwrap();
        Translation::new(&wasm).map(drop)
    };
    let (highest, pages) = (MAX_ORIGIN.to_le_bytes(), ((1 << 32) - u64::from(MAX_ORIGIN)) / SIZE);
    translate(&[0; 4], 65536).unwrap();
    translate(&highest, pages).unwrap();
    assert!(matches!(translate(&highest, pages + 1), Err(Error::Unsupported(_))));
    for contents in
        [&[][..], &[0; 3], &[0; 5], &[0; 8], &(MAX_ORIGIN + 1).to_le_bytes(), &[0xff; 4]]
    {
        assert!(matches!(translate(contents, 1), Err(Error::Unsupported(_))), "{contents:?}");
    }
}
