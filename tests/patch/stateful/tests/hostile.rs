//! Libraries that lie, under their unchanged wrappers. wasmify.toml has the places where they do.

use std::cell::Cell;
use std::panic::catch_unwind;

use stateful::lies::{self, Exercise};
use wasmify_runtime::Fault;

thread_local! {
    static FAILURES: Cell<usize> = const { Cell::new(0) };
}

/// A step of a script that sets 32 bits of the answer at a place.
fn answer(place: u8, word: u8, value: i32) -> Vec<u8> {
    [place, 2, word].into_iter().chain(value.to_le_bytes()).collect()
}

fn result(place: u8, value: i32) -> Vec<u8> {
    [place, 3, 0].into_iter().chain(value.to_le_bytes()).collect()
}

/// Whether a shim has caught a lie, and whether the wrapper has failed.
fn run(exercise: Exercise, script: &[u8]) -> (bool, bool) {
    wasmify_runtime::drop_in::on_failure(|_| FAILURES.set(FAILURES.get() + 1));
    FAILURES.set(0);
    let outcome = catch_unwind(|| exercise(&lies::spelled(script)).is_err());
    let has_failed = outcome.unwrap_or_else(|panic| {
        let is_broken = panic.downcast_ref::<String>().is_some_and(|it| it == lies::BROKEN);
        assert!(!is_broken && (panic.is::<Fault>() || script.len() > 7), "{script:?}");
        true
    });
    (FAILURES.get() > 0, has_failed)
}

fn are_errors(exercise: Exercise, scripts: &[Vec<u8>]) {
    for script in scripts {
        assert_eq!(run(exercise, script), (true, true), "{script:?}");
    }
    assert_eq!(run(exercise, &[]), (false, false));
}

#[test]
fn pcre2_gives_no_offset_outside_the_subject_and_no_table_outside_its_memory() {
    let table = [answer(1, 0, 1 << 20), answer(2, 0, 1 << 20)].concat();
    are_errors(lies::pcre2, &[answer(0, 2, 8), answer(0, 6, 99), result(0, -5000), table]);
}

#[test]
fn onig_gives_only_whole_characters_of_the_subject() {
    let regions =
        [answer(0, 0, 1 << 30), answer(0, 1, 999), result(0, 7), answer(1, 0, 2), answer(1, 1, 7)];
    are_errors(lies::onig, &[&regions[..], &[answer(2, 0, -1), answer(3, 2, 1 << 30)]].concat());
}

#[test]
fn tree_sitter_forges_no_node_and_calls_back_only_while_it_parses() {
    let queries = [answer(0, 3, 1), answer(1, 5, 1), answer(2, 0, -1), answer(3, 0, -1)];
    let trees = [answer(4, 4, 0), answer(4, 7, 1), result(5, 0), answer(6, 0, -1)];
    are_errors(lies::tree_sitter, &[queries, trees].concat());
    for place in [7, 8] {
        assert!(run(lies::tree_sitter, &result(place, 1)).0);
    }
}

#[test]
fn mozjpeg_stays_inside_its_buffers() {
    let header = [
        answer(0, 14, 1 << 30),
        answer(0, 15, 99),
        answer(2, 4, -1),
        answer(3, 2, 1 << 20),
        result(4, 1),
    ];
    let rows =
        [result(5, 2), answer(5, 16, 12), answer(6, 2, 1 << 20), result(7, 17), answer(7, 12, 99)];
    are_errors(lies::mozjpeg, &[header, rows].concat());
}

#[test]
fn freetype_gives_no_bitmap_or_contour_that_its_copy_does_not_cover() {
    let bitmaps = [answer(1, 0, -1), answer(1, 0, 1 << 30), answer(1, 2, 1 << 27), answer(1, 5, 1)];
    let outlines = [answer(2, 0, -1), answer(3, 0, 9999), answer(3, 0, 0), result(5, 0)];
    are_errors(lies::freetype, &[bitmaps, outlines].concat());
    assert_eq!(run(lies::freetype, &result(6, 1)), (true, false));
}

#[test]
fn no_random_lie_breaks_a_wrapper() {
    let mut random = fastrand::Rng::with_seed(18);
    let count = std::env::var("RUNS").map_or(150, |it| it.parse().unwrap());
    for exercise in lies::ALL {
        let mut caught = 0;
        for _ in 0..count {
            let step = |_| {
                // Most lies are close to the truth, since those pass a careless check.
                let value = if random.bool() { random.i32(-2..3) } else { random.i32(..) };
                [random.u8(..9), random.u8(1..5), random.u8(..)]
                    .into_iter()
                    .chain(value.to_le_bytes())
            };
            caught += usize::from(run(exercise, &(0..3).flat_map(step).collect::<Vec<_>>()).0);
        }
        assert!(caught >= count / 10, "only {caught} lies were caught");
    }
}
