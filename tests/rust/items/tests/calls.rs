//! Sandboxed items behave as their source says, and their faults stay inside.

use std::collections::HashSet;
use std::panic::catch_unwind;
use std::thread;

use items::data::{self, Everything, Tree};
use items::resident::{self, Guard, Index};
use items::shapes::{self, Point, Tally, inline};
// Through this glob, the entries of wasmify.toml name items of the library in this crate too.
use items::*;
use wasmify_runtime::{Counters, Fault, FaultKind, Shared};

/// The first address of a guest's memory.
const MAPPED: usize = 0x100_0000;
const WILD: usize = 0x7000_0000;

fn counters(name: &str) -> Counters {
    wasmify_runtime::counters().into_iter().find(|it| it.name == name).unwrap()
}

fn fault_of<R>(call: impl FnOnce() -> R + std::panic::UnwindSafe) -> Fault {
    *catch_unwind(call).err().unwrap().downcast().unwrap()
}

#[test]
fn each_form_of_mark_runs_its_code_inside_and_no_other() {
    assert_eq!(shapes::block(&[4, 5], 1), (64, 6, 32));
    assert_eq!(shapes::nested(), 35);
    let mut point = Point { x: 1, y: 2 };
    point.shift(1).shift(2);
    assert_eq!(point, Point { x: 97, y: 2 });
    assert_eq!((point.inside(), point.outside()), (32, 64));
    assert_eq!(inline::reveal(&inline::make()), 132);
}

#[test]
fn entries_of_the_configuration_are_marks() {
    assert_eq!(listed::Stack::of(&[1, 2]).pop(), Some((2, 32)));
    assert_eq!(counters("listed").calls, 2);
    let mut tally = Tally::default();
    assert_eq!([tally.add(), tally.add()], [32, 64]);
}

#[test]
fn a_test_of_its_own_can_sandbox_what_the_library_has() {
    #[wasmify_runtime::sandbox]
    fn width() -> u32 {
        items::width()
    }
    assert_eq!(width(), 32);
}

#[test]
fn values_come_back_as_they_went() {
    let pair = Tree::Pair { left: Box::new(Tree::Leaf(7)), right: Box::new(Tree::Empty) };
    let value = Everything {
        numbers: (1, -2, u128::MAX - 3, 4.5, 6, true, '語'),
        text: "é".repeat(3000),
        long: (0..100_000).collect(),
        fixed: [1, 2, 3],
        maybe: Some(Ok(-9)),
        map: (0..500).map(|n| (n.to_string(), vec![pair.clone()])).collect(),
        sorted: [(1, [0.5, 1.5].into())].into(),
    };
    assert_eq!(data::echo(&value), value);
    assert_eq!(data::scalars(-1, 0.5, true, 'a', 3), 100.5);
    assert_eq!(data::parse("300"), "300".parse());
    assert_eq!(data::squares(4).collect::<Vec<_>>(), [0, 1, 4, 9]);
    assert_eq!(data::extension("a/b.rs", "none") + &data::extension("c", "none"), "rsnone");
    assert_eq!((data::sum(&[1u8, 2]), data::sum(&[0.5, 1.0])), ((3, 32), (1.5, 32)));
    assert_eq!(data::twice(pair.clone()), [pair.clone(), pair]);
    assert_eq!(data::twice("a".to_owned()), ["a", "a"]);
    assert_eq!(data::scalars(0, 0.0, false, '\0', 1 << 40), 2f64.powi(40));
}

#[test]
fn borrowed_results_are_the_hosts() {
    let text = String::from("ab cd ab");
    let words = data::words(&text);
    assert_eq!(words, ["ab", "cd", "ab"]);
    assert_eq!(words[2].as_ptr(), text[6..].as_ptr());
    assert_eq!(data::name_of(1).as_ptr(), data::name_of(1).as_ptr());
    assert_eq!(data::name_of(0), "zero");
}

#[test]
fn nothing_is_written_back_unless_all_is_valid() {
    let (mut bytes, mut names, mut count) = (vec![0; 2000], Vec::new(), 5);
    bytes[0] = 1;
    data::edit(&mut bytes, &mut names, &mut count, true).unwrap_err();
    assert_eq!((bytes[0], names.len(), count), (1, 0, 5));
    data::edit(&mut bytes, &mut names, &mut count, false).unwrap();
    assert_eq!((bytes[1999], &*names[0], count), (1, "new", 6));

    let kinds =
        [FaultKind::Corrupt, FaultKind::Corrupt, FaultKind::Corrupt, FaultKind::MemoryLimit];
    for (kind, expected) in (0..).zip(kinds) {
        let mut out = [0; 4];
        assert_eq!(data::lie(kind, &mut out).unwrap_err().kind(), expected, "lie {kind}");
        assert_eq!(out, [0; 4]);
    }
    let mut out = [0; 4];
    data::lie(4, &mut out).unwrap();
    assert_eq!((out, counters("liar").faults), ([9; 4], 3));
}

#[test]
fn closures_borrow_and_their_panics_pass_through() {
    let (mut seen, mut done) = (Vec::new(), false);
    let visit = |at, word: &str| {
        seen.push(format!("{at}{word}"));
        word != "b"
    };
    assert_eq!(data::each_word("a b c", visit, || done = true), 1);
    assert_eq!((seen.join(""), done), ("0a1b".to_owned(), true));
    let panic = catch_unwind(|| data::each_word("a", |_, _| panic!("mine"), || ())).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"mine"));
    assert_eq!(data::each_word("a", |_, _| true, || ()), 1);
}

#[test]
fn views_are_not_copies() {
    let mut values = Shared::from(vec![1; 1 << 20]);
    let address = data::increment(&mut values);
    values.view_mut(|values| values[0] = 5);
    assert_eq!(data::total(&values).unwrap(), ((2 << 20) + 3, address));
    assert_eq!(data::increment(&mut values), address);

    // What the host sees of two buffers lies as far apart as what the guest sees.
    let made = data::ones(9);
    let [here, there] = [&values, &made].map(|it| it.view(|values| values.as_ptr().addr()));
    let (total, other) = data::total(&made).unwrap();
    assert_eq!((total, there.wrapping_sub(here)), (9, other.wrapping_sub(address)));
    let refused = made.view(|_| data::total(&made)).unwrap_err();
    assert!(refused.message().contains("in use"), "{refused}");
}

#[test]
fn a_type_with_private_fields_lives_inside() {
    let mut index = Index::default();
    index.add("b", 1).add("a", 2);
    let (word, list) = (index.first_word(), index.list("b"));
    assert_eq!((word, list, index.list("c")), (Some("a"), Some(&vec![1]), None));
    assert!(std::ptr::eq(list.unwrap(), index.list("b").unwrap()));
    index.list_mut("a").unwrap().push(3);
    assert_eq!(
        format!("{index:?} {index:>8}"),
        r#"Index { lists: {"a": [2, 3], "b": [1]} }  2 words"#
    );

    let copy = thread::scope(|scope| scope.spawn(|| index.clone()).join().unwrap());
    assert_eq!(Index::default().merge(vec![copy]), index);
    #[allow(clippy::mutable_key_type)]
    let unique = HashSet::from([index.clone(), index, Index::default()]);
    assert_eq!(unique.len(), 2);

    let text = "one two ".repeat(200);
    let words: Vec<_> = resident::split(&text).collect();
    assert_eq!(words, text.split(' ').collect::<Vec<_>>());
}

#[test]
fn handles_drop_their_values_and_end_with_their_instance() {
    drop(Guard::at(0));
    assert_eq!(Guard::drops(), 1);
    let (valid, wild) = (Guard::at(MAPPED), Guard::at(WILD));
    valid.read().unwrap();
    assert_eq!(wild.read().unwrap_err().kind(), FaultKind::OutOfBounds);
    assert!(valid.read().unwrap_err().message().contains("a fault has ended"));
    drop((valid, wild));
    assert_eq!(Guard::drops(), 0);
}

#[test]
fn state_persists_across_threads_unless_it_is_transient() {
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..2000).for_each(|_| _ = instances::count()));
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(shapes::tick(), 32)));
        }
    });
    assert_eq!(instances::count(), 16_001);
    assert_eq!((counters("counter").instances, counters("items (transient)").instances), (1, 400));
}

#[test]
fn a_busy_sandbox_is_entered_again() {
    fn descend(depth: u32) -> u32 {
        instances::around(depth, &|| if depth == 0 { 0 } else { descend(depth - 1) }).unwrap()
    }
    assert_eq!(descend(5), 15);

    let from_another_thread = || instances::holding(&|| "inside".to_owned()).unwrap();
    let answer = instances::holding(&|| thread::spawn(from_another_thread).join().unwrap());
    assert_eq!(answer.unwrap(), "inside");
}

#[test]
fn a_fault_is_an_error_or_else_a_panic() {
    let fault = fault_of(|| instances::divide(1, 0));
    let line =
        include_str!("../src/instances.rs").lines().position(|it| it == "    a / b").unwrap();
    assert!(fault.message().contains("attempt to divide by zero"), "{fault}");
    assert!(fault.message().ends_with(&format!("src/instances.rs:{}:5", line + 1)), "{fault}");
    assert_eq!(instances::divide(6, 3), 2);

    assert!(instances::fail_io().unwrap_err().to_string().contains("no luck"));
    assert_eq!(instances::fail_boxed(false).unwrap_err().to_string(), "refused");
    assert!(instances::fail_boxed(true).unwrap_err().is::<Fault>());

    assert_eq!(instances::hog(16 << 20, false).unwrap_err().kind(), FaultKind::MemoryLimit);
    assert_eq!(instances::hog(0, true).unwrap_err().kind(), FaultKind::Timeout);
    assert_eq!(instances::hog(1 << 20, false).unwrap(), 1 << 20);
}

#[test]
fn sandboxes_call_each_other() {
    thread::scope(|scope| {
        for (start, expected) in
            [(instances::ping as fn(_, &mut _) -> _, "ioio"), (instances::pong, "oioi")]
        {
            scope.spawn(move || {
                for _ in 0..200 {
                    let mut trail = String::new();
                    start(3, &mut trail).unwrap();
                    assert_eq!(trail, expected);
                }
            });
        }
    });
    assert_eq!((counters("ping").calls, counters("pong").calls), (800, 800));

    assert_eq!(instances::supervise(WILD), (1, Err("OutOfBounds".to_owned())));
    assert_eq!(instances::supervise(MAPPED), (2, Ok(0)));
    assert_eq!((counters("outer").faults, counters("inner").faults), (0, 1));
}

#[test]
fn recursion_between_transient_sandboxes_ends() {
    assert_eq!(instances::tick(0), 62);
}

#[test]
fn a_long_chain_of_borrowed_handles_is_dropped() {
    let first = resident::Link::first();
    assert_eq!((0..50_000).fold(&first, |link, _| link.follower()).position(), 50_000);
}
