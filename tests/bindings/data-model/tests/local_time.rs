//! Local time is what the same C finds without a sandbox. A process has one time zone, so each
//! test runs again in a child for each zone.

use std::ffi::{CStr, c_char};
use std::process::Command;

use answers_sandbox::{Ptr, Result, Sandbox};
use answers_sys as native;

/// Each zone, with its minutes east of UTC in January and in July.
const ZONES: [(&str, [i64; 2]); 8] = [
    ("UTC0", [0, 0]),
    ("JST-9", [540, 540]),
    ("<+0545>-5:45", [345, 345]),
    ("EST5EDT,M3.2.0,M11.1.0", [-300, -240]),
    ("CET-1CEST,M3.5.0,M10.5.0/3", [60, 120]),
    ("NZST-12NZDT,M9.5.0,M4.1.0/3", [780, 720]),
    ("<+1030>-10:30<+11>-11,M10.1.0,M4.1.0", [660, 630]),
    ("<-0330>3:30<-0230>,J80/0,263/24", [-210, -150]),
];
const IN_CHILD: &str = "TEST_IS_IN_ZONE";

const DAY: i64 = 24 * 3600;
const START_OF_2024: i64 = 1_704_067_200;

// SAFETY, for every block in this file: the C takes only numbers, and a child runs one test, which
// copies each text before the next call.

/// Runs the calling test's body in each zone. The body is told if the zone has daylight saving.
fn in_each_zone(body: fn(&mut Sandbox, bool) -> Result<()>) -> Result<()> {
    if let Ok(index) = std::env::var(IN_CHILD) {
        let (_, minutes) = ZONES[index.parse::<usize>().unwrap()];
        let offsets =
            [14, 196].map(|day| unsafe { native::time_offset(START_OF_2024 + day * DAY) });
        assert_eq!(offsets, minutes.map(|it| it * 60), "the native side is in another zone");
        return body(&mut Sandbox::new()?, minutes[0] != minutes[1]);
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has its name");
    for (index, (zone, _)) in ZONES.into_iter().enumerate() {
        let mut child = Command::new(std::env::current_exe()?);
        child.args(["--exact", test]).env("TZ", zone).env(IN_CHILD, index.to_string());
        let output = child.output()?;
        let log = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && log.contains(" 1 passed"), "with TZ={zone}:\n{log}");
    }
    Ok(())
}

fn text(from_native: *const c_char) -> String {
    unsafe { CStr::from_ptr(from_native) }.to_str().unwrap().to_owned()
}

/// Both sides of each half hour of a leap year, and so of its transitions, and then moments up to
/// well after 2038.
fn moments() -> impl Iterator<Item = i64> {
    let half_hours = (START_OF_2024..START_OF_2024 + 366 * DAY).step_by(1800);
    half_hours.flat_map(|it| [it - 1, it]).chain((0..5_000_000_000).step_by(9_999_991))
}

fn compare(
    sandbox: &mut Sandbox,
    sandboxed: fn(&mut Sandbox, i64) -> Result<Ptr<u8>>,
    native: unsafe extern "C" fn(i64) -> *const c_char,
) -> Result<()> {
    for when in moments() {
        let found = sandboxed(sandbox, when)?;
        assert_eq!(sandbox.view_str(found)?, text(unsafe { native(when) }), "at {when}");
    }
    Ok(())
}

/// Compares `mktime` at each half hour of a year, or with `is_dst` below 0 at those that it can
/// tell apart. For one that the clock shows twice, glibc's answer depends on its previous call.
fn compare_mktime(sandbox: &mut Sandbox, is_dst: i32) -> Result<()> {
    for (year, month) in
        [2024, 2041].into_iter().flat_map(|year| (1..=12).map(move |it| (year, it)))
    {
        for minutes in (0..31 * 24 * 60).step_by(30) {
            let expected =
                |is_dst| text(unsafe { native::time_mktime(year, month, minutes, is_dst) });
            if is_dst < 0 && expected(0).contains("dst 0") && expected(1).contains("dst 1") {
                continue;
            }
            let found = sandbox.raw().time_mktime(year, month, minutes, is_dst)?;
            assert_eq!(
                sandbox.view_str(found)?,
                expected(is_dst),
                "{year}-{month} + {minutes} min"
            );
        }
    }
    Ok(())
}

#[test]
fn localtime() -> Result<()> {
    in_each_zone(|it, _| compare(it, |it, at| it.raw().time_localtime(at), native::time_localtime))
}

#[test]
fn localtime_r() -> Result<()> {
    in_each_zone(|it, _| {
        compare(it, |it, at| it.raw().time_localtime_r(at), native::time_localtime_r)
    })
}

#[test]
fn strftime() -> Result<()> {
    in_each_zone(|it, _| compare(it, |it, at| it.raw().time_strftime(at), native::time_strftime))
}

#[test]
fn ctime() -> Result<()> {
    in_each_zone(|it, _| compare(it, |it, at| it.raw().time_ctime(at), native::time_ctime))
}

#[test]
fn mktime_finds_out_daylight_saving() -> Result<()> {
    in_each_zone(|sandbox, _| compare_mktime(sandbox, -1))
}

#[test]
fn mktime_of_standard_time() -> Result<()> {
    in_each_zone(|sandbox, _| compare_mktime(sandbox, 0))
}

/// In a zone that has no daylight saving, the native answer depends on the version of glibc.
#[test]
fn mktime_of_daylight_saving_time() -> Result<()> {
    in_each_zone(|sandbox, has_dst| if has_dst { compare_mktime(sandbox, 1) } else { Ok(()) })
}

#[test]
fn tzset_fills_in_its_variables() -> Result<()> {
    in_each_zone(|sandbox, _| {
        let found = sandbox.raw().time_tzset()?;
        assert_eq!(sandbox.view_str(found)?, text(unsafe { native::time_tzset() }));
        Ok(())
    })
}
