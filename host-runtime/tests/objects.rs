//! A guest of sandboxed Rust that lies to the host's streams, trait objects and visitors.

mod guest;
#[allow(dead_code, reason = "canonical.rs runs the rest")]
mod lifting;

use guest::fault;
use lifting::objects::{CALLS, deserialized, stream};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use wasmify_runtime::FaultKind;

// The actions of a script.
const OWN: u8 = 0;
const STANDARD: u8 = 1;
const BUILD: u8 = 2;
const TURN: u8 = 3;
const RETURN: u8 = 4;
const AGAIN: u8 = 5;

// The numbers of some visits.
const U8: u8 = 6;
const STR: u8 = 14;
const SEQ: u8 = 24;
const SEED: u8 = 28;

fn step(action: u8, method: u8, message: &[u8]) -> Vec<u8> {
    [&[action, method, message.len() as u8], message].concat()
}

fn visit(action: u8, method: u8, number: u128, text: &[u8]) -> Vec<u8> {
    let len = (text.len() as u32).to_le_bytes();
    step(action, method, &[&[0; 4], &number.to_le_bytes()[..], &len, &[0; 4], text].concat())
}

/// Ends a pull, with or without a value.
fn pulled(has_value: bool) -> Vec<u8> {
    step(RETURN, 0, &[0, has_value.into(), 0, 0, 0, 0, 0, 0, 0, 0])
}

fn buffer(address: u64, len: u32) -> Vec<u8> {
    [(address as u32).to_le_bytes(), len.to_le_bytes()].concat()
}

/// The script that gives one value, which this visit makes.
fn single(visit: Vec<u8>) -> Vec<u8> {
    [self::visit(BUILD, SEED, 1, b""), visit, pulled(true), step(RETURN, 0, &[0; 4])].concat()
}

#[derive(Debug, serde::Deserialize)]
#[serde(transparent)]
struct Nested(#[allow(dead_code)] Vec<Nested>);

#[test]
fn a_streams_buffers_and_counts_are_checked() {
    let read = |address, len| stream(&step(STANDARD, 0, &buffer(address, len)));
    assert_eq!(read(guest::address(6000), 5).unwrap().position(), 5);
    assert_eq!(fault(read(guest::address(6000), u32::MAX)), FaultKind::Corrupt);
    assert_eq!(fault(read(0, 5)), FaultKind::Corrupt);
    assert_eq!(stream(&step(STANDARD, 2, &[0xff; 8])).unwrap().position(), 16);
    assert_eq!(fault(stream(&step(OWN, 0, &[]))), FaultKind::BadCall);
}

#[test]
fn visits_are_checked() {
    assert_eq!(deserialized::<u8>(&single(visit(TURN, U8, 7, b""))).unwrap(), 7);
    assert_eq!(deserialized::<String>(&single(visit(TURN, STR, 0, b"ok"))).unwrap(), "ok");
    assert_eq!(
        fault(deserialized::<String>(&single(visit(TURN, STR, 0, b"\xff")))),
        FaultKind::Corrupt
    );
    assert_eq!(fault(deserialized::<u8>(&single(Vec::new()))), FaultKind::Corrupt);
    assert_eq!(
        fault(deserialized::<u8>(&single(visit(TURN, U8, 7, b"").repeat(2)))),
        FaultKind::BadCall
    );
    assert_eq!(fault(deserialized::<u8>(&step(RETURN, 0, &[0; 4]))), FaultKind::Corrupt);
}

#[test]
fn values_are_bounded_in_depth_and_size() {
    let (build, seed, sequence) = (
        visit(BUILD, SEED, 1, b""),
        visit(TURN, SEED, 1, b""),
        visit(TURN, SEQ, u64::MAX.into(), b""),
    );
    let deep = [build.clone(), sequence.clone(), seed.clone(), step(AGAIN, build.len() as u8, &[])];
    assert_eq!(fault(deserialized::<Nested>(&deep.concat())), FaultKind::StackOverflow);

    #[derive(Debug, serde::Deserialize)]
    #[serde(from = "u8")]
    struct Large(#[allow(dead_code)] [u8; 4096]);
    impl From<u8> for Large {
        fn from(byte: u8) -> Self {
            Self([byte; 4096])
        }
    }
    let again = step(AGAIN, (build.len() + sequence.len()) as u8, &[]);
    let long = [build, sequence, seed, visit(TURN, U8, 0, b""), pulled(true), pulled(true), again];
    assert_eq!(fault(deserialized::<Vec<Large>>(&long.concat())), FaultKind::MemoryLimit);
}

#[test]
fn any_script_gives_a_value_or_an_error() {
    let text = prop_oneof![
        Just(&b"Leaf"[..]),
        Just(&b"Pair"[..]),
        Just(&b"Branch"[..]),
        Just(&b"\xc3"[..])
    ];
    let one = prop_oneof![
        6 => (0..30u8, 0..3u128, text).prop_map(|(method, number, text)| visit(TURN, method, number, text)),
        3 => Just(visit(TURN, SEED, 1, b"")),
        4 => any::<bool>().prop_map(pulled),
        2 => (0..12u8, 0..70_000u32, 0..40u32).prop_map(|(method, at, len)| step(STANDARD, method, &buffer(guest::address(at), len))),
        2 => (0..5u8, 0..12u8, prop::collection::vec(prop_oneof![3 => 0..2u8, 1 => any::<u8>()], 0..30))
            .prop_map(|(action, method, message)| step(action, method, &message)),
    ];
    let (scripts, mut runner) = (prop::collection::vec(one, 0..8), TestRunner::deterministic());
    let mut scripts: Vec<_> = (0..400)
        .map(|_| single(scripts.new_tree(&mut runner).unwrap().current().concat()))
        .collect();
    let leaf = [visit(TURN, 26, 0, b""), visit(TURN, SEED, 1, b""), visit(TURN, STR, 0, b"Leaf")];
    scripts.push(single([leaf.concat(), pulled(true).repeat(3)].concat()));
    scripts.push(single([visit(TURN, SEQ, 0, b""), pulled(false)].concat()));
    for (index, call) in CALLS.iter().enumerate() {
        let values = scripts.iter().filter(|script| call(script).is_ok()).count();
        assert!((1..scripts.len()).contains(&values), "the call {index} never or always fails");
    }
}
