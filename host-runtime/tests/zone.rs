//! The host's time zone, for a guest that asks with any arguments.

#![cfg(all(unix, target_pointer_width = "64"))]

mod guest;

use std::ffi::CStr;

use guest::{ALLOCATE, UPPER_HALVES, address, at};
use wasmify_runtime::__private::instantiate;
use wasmify_runtime::{Context, Limits, Result, Sandbox};

const CHILD: &str = "WASMIFY_TEST_CHILD";
const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
const HOUR: i64 = 3600;
const WINTER: i64 = 1_700_000_000;
const SUMMER: i64 = 1_690_000_000;
/// The first and the last second of the years that C's `struct tm` can hold.
const EDGES: [i64; 2] = [-67_768_040_609_740_800, 67_768_036_191_676_799];
const OUT_OF_RANGE: [i64; 4] = [i64::MIN, -1 << 60, 1 << 60, i64::MAX];
/// The offset of an answer, and its size.
const ANSWER: (u32, usize) = (64, 24);

const IMPORTS: &str = r#"
    (import "wasmify:guest/host" "zone-at" (func $zone (param i64 i64) (result i32)))
    (import "wasmify:guest/host" "from-local" (func $utc (param i64 i32) (result i64)))"#;
const ITEMS: &str = r#"
    (func (export "zone_at") (param i64 i64) (result i32) (call $zone (local.get 0) (local.get 1)))
    (func (export "local_to_utc") (param i64 i32) (result i64) (call $utc (local.get 0) (local.get 1)))"#;

guest::functions! {
    trait Guest;
    0 zone_at(seconds: i64, into: u64) -> bool;
    1 local_to_utc(seconds: i64, is_daylight: i32) -> i64;
}

/// Runs the present test again in a child that has this zone.
fn in_zone(zone: &str, test: impl FnOnce(Sandbox<Context>)) {
    if std::env::var_os(CHILD).is_some() {
        let module = guest::module(IMPORTS, ITEMS, EXPORTS, ALLOCATE);
        return test(instantiate(module, Limits::new()).unwrap());
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut child = guest::this_program();
    let output = child.args(["--exact", &name]).env(CHILD, "1").env("TZ", zone).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{}\n{report}", output.status);
}

/// The seconds east of UTC, whether it is daylight saving time, and the name.
fn zone(cx: &mut Context, seconds: i64) -> Option<(i64, i32, String)> {
    let (offset, size) = ANSWER;
    let room = at::<u8>(offset).span(2 * size);
    cx.view_mut(room).unwrap().fill(0xee);
    let known = cx.zone_at(seconds, address(offset)).unwrap();
    let (answer, rest) = cx.view(room).unwrap().split_at(if known { size } else { 0 });
    assert!(rest.iter().all(|byte| *byte == 0xee), "too much is written for {seconds}");
    known.then(|| {
        let [east, is_daylight]: [i32; 2] = cx.get(at(offset)).unwrap();
        let name = CStr::from_bytes_until_nul(&answer[8..]).unwrap().to_str().unwrap();
        assert!(answer[8 + name.len()..].iter().all(|byte| *byte == 0));
        (east.into(), is_daylight, name.to_owned())
    })
}

#[test]
fn any_time_has_a_zone_or_is_refused() {
    in_zone(NEW_YORK, |mut guest| {
        assert_eq!(zone(&mut guest, WINTER), Some((-5 * HOUR, 0, "EST".to_owned())));
        assert_eq!(zone(&mut guest, SUMMER), Some((-4 * HOUR, 1, "EDT".to_owned())));
        assert!(OUT_OF_RANGE.iter().all(|seconds| zone(&mut guest, *seconds).is_none()));
        for seconds in EDGES.into_iter().flat_map(|edge| (-30..30).map(move |it| edge + it * HOUR))
        {
            let east = zone(&mut guest, seconds).map(|(east, ..)| east / HOUR);
            assert!(matches!(east, None | Some(-5 | -4)), "{seconds}");
        }
    });
}

#[test]
fn a_long_name_is_cut_and_terminated() {
    in_zone("ABCDEFGHIJKLMNOP-14", |mut guest| {
        // musl has cut it shorter already.
        let name = if cfg!(target_env = "musl") { "ABCDEF" } else { "ABCDEFGHIJKLMNO" };
        assert_eq!(zone(&mut guest, 0), Some((14 * HOUR, 0, name.to_owned())));
    });
}

#[test]
fn nothing_is_written_to_a_bad_address() {
    in_zone(NEW_YORK, |mut guest| {
        let last = address(65536) - ANSWER.1 as u64;
        let bad = [0, 64, address(0) - 4, address(65), last + 4, u64::MAX - 3];
        for into in bad.into_iter().chain(UPPER_HALVES.map(|upper| address(64) | upper)) {
            assert!(!guest.zone_at(WINTER, into).unwrap(), "{into:#x}");
        }
        assert!(guest.view(at::<u8>(0).span(65536)).unwrap().iter().all(|byte| *byte == 0));
        assert!(guest.zone_at(WINTER, last).unwrap());
    });
}

#[test]
fn any_local_time_converts_or_gives_minus_one() {
    in_zone(NEW_YORK, |mut guest| {
        for (is_daylight, west) in [(i32::MIN, 5), (-1, 5), (0, 5), (1, 4), (i32::MAX, 4)] {
            let mut convert = |seconds| guest.local_to_utc(seconds, is_daylight).unwrap();
            assert_eq!(convert(WINTER), WINTER + west * HOUR, "{is_daylight}");
            assert_eq!(OUT_OF_RANGE.map(&mut convert), [-1; 4]);
            for seconds in EDGES.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]) {
                let utc = convert(seconds);
                assert!(utc == -1 || [4 * HOUR, 5 * HOUR].contains(&(utc - seconds)), "{seconds}");
            }
        }
    });
}

#[cfg(cranelift)]
#[test]
fn constructors_that_read_the_zone_do_not_run_at_build_time() {
    for ask in ["$zone (i64.const 0) (i64.const 0x1000040)", "$utc (i64.const 0) (i32.const 0)"] {
        let wat = format!(
            r#"(module {IMPORTS} (memory (export "memory") 1) (func (export "_initialize") (drop (call {ask}))))"#
        );
        let snapshot = wasmify_runtime::__private::tool::snapshot(&wat::parse_str(wat).unwrap());
        assert!(snapshot.unwrap().is_none(), "{ask}");
    }
}
