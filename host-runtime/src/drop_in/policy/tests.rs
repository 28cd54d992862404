use super::stalls::MAX_STALLS;
use crate::Fault;
use crate::drop_in::table::Expr::{self, At, Int};
use crate::drop_in::table::{Counts, Cursor, Function, Operator, Pieces, Prefix, Shape};
use crate::drop_in::tests::*;

const INPUT: Cursor =
    Cursor { output: false, active: true, len: 2, counts: Counts::Used, total: &[] };
const STEP: Function = Function {
    export: 7,
    slots: &[CHANGED, word(Shape::Cursor(&INPUT)), COUNT, NUMBER, NUMBER],
    ..METHOD
};

/// Offers `len` bytes to a guest that takes at most `most` in a call. Returns the result, which is
/// how often the guest has been called, and the count of bytes taken.
fn step(function: &'static Function, handle: i64, mut len: i64, most: i64) -> (i64, i64) {
    let mut input = vec![0_u8; len as usize];
    (word_of(function, [handle, address(input.as_mut_ptr()), address(&raw mut len), most]), len)
}

#[test]
fn only_a_call_that_restarts_brings_a_handle_back_with_its_settings() {
    static RESTART: Function =
        Function { export: 0, slots: &[CHANGED, NUMBER, NUMBER], restarts: Some(Int(1)), ..METHOD };
    with_handle(|handle| {
        assert_eq!([1, 2].map(|value| word_of(&SET, [handle, value])), [0, 0]);
        word_of(&CRASH, [handle]);
        assert_eq!(word_of(&GET, [handle, handle]), -1);
        assert_eq!(word_of(&RESTART, [handle, 9]), 9);
        assert_eq!(word_of(&GET, [handle, handle]), 2);
    });
}

#[test]
fn a_replica_follows_the_settings_of_its_source_until_that_is_used() {
    static PLAIN: Function = STEP;
    with_handle(|context| {
        with_handle(|dictionary| {
            for value in 1..12 {
                word_of(&SET, [dictionary, value]);
                assert_eq!(word_of(&GET, [context, dictionary]), value);
            }
            step(&PLAIN, dictionary, 1, 1);
            assert_eq!(word_of(&GET, [context, dictionary]), -1);
            assert_eq!(word_of(&GET, [context, context]), 0);
        });
    });
}

#[test]
fn pieces_grow_while_they_are_taken_whole_and_count_as_one_call() {
    static WHOLE: Function = STEP;
    static PIECES: Function =
        Function { pieces: Some(Pieces { when: Int(1), wants_more: Int(1) }), ..STEP };
    with_handle(|handle| {
        assert_eq!(step(&PIECES, handle, 100_000, 10), (1, 10));
        // The first piece has 4 KiB, the second 16 KiB, and of the third a part is left.
        assert_eq!(step(&PIECES, handle, 100_000, 20_000), (4, 4096 + 16_384 + 20_000));
        assert_eq!(step(&WHOLE, handle, 100_000, 100_000), (5, 100_000));
    });
}

#[test]
fn a_prefix_grows_until_the_answer_is_enough() {
    const INPUT: Shape = Shape::Input { size: 1, len: At(&[1]), kept: false };
    const ENOUGH: Expr = Expr::Op(&At(&[2]), Operator::Greater, &Int(5000));
    // The guest returns the length that it is given.
    static LENGTH: Function = Function {
        slots: &[word(INPUT), NUMBER, NUMBER],
        prefix: Some(Prefix { input: 0, len: 1, when: Int(1), enough: ENOUGH }),
        ..Function::DEFAULT
    };
    let mut input = vec![0_u8; 100_000];
    let seen =
        [0, 100, 3000, 100_000].map(|len| word_of(&LENGTH, [address(input.as_mut_ptr()), len]));
    assert_eq!(seen, [0, 100, 3000, 8192]);
}

#[test]
fn too_many_stalls_in_a_row_are_a_fault_where_callers_retry() {
    static PLAIN: Function = STEP;
    static RETRIED: Function = Function { retried: Some(Int(1)), ..STEP };
    with_handle(|handle| {
        let stalls = |function, count| (0..count).all(|_| step(function, handle, 1, 0).0 > 0);
        assert!(stalls(&PLAIN, MAX_STALLS + 1) && stalls(&RETRIED, MAX_STALLS));
        assert_eq!(step(&RETRIED, handle, 1, 1).1, 1);
        assert!(stalls(&RETRIED, MAX_STALLS));
        assert_eq!(step(&RETRIED, handle, 1, 0), (-1, 0));
    });
}

#[test]
fn a_function_without_a_way_to_fail_panics_with_the_fault() {
    static MUTE: Function = Function { fault: None, ..CRASH };
    with_handle(|handle| {
        let panic = std::panic::catch_unwind(|| word_of(&MUTE, [handle])).unwrap_err();
        assert!(panic.is::<Fault>());
    });
}
