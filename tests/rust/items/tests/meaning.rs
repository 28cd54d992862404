//! Thread-locals and panics mean inside what they mean outside.

use std::panic::catch_unwind;
use std::thread;

use items::meaning::{self, Words};
use wasmify_runtime::{Fault, FaultKind};

fn totals(name: &str) -> (u64, u64) {
    let found = wasmify_runtime::counters().into_iter().find(|it| it.name == name).unwrap();
    (found.faults, found.instances)
}

#[test]
fn each_thread_has_its_own_locals_until_it_ends() {
    assert_eq!(meaning::swap_user(1), 0);
    // Together these threads allocate far more than the limit.
    for ended in 0..100 {
        assert_eq!(meaning::ended_threads(), ended);
        let other = thread::spawn(|| [meaning::swap_user(2), meaning::swap_user(3)]);
        assert_eq!(other.join().unwrap(), [0, 2]);
    }
    assert_eq!(meaning::swap_user(4), 1);
}

#[test]
fn a_panic_runs_destructors_and_keeps_the_instance() {
    let fault = meaning::parse("x", &|| ()).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Panic);
    assert!(fault.message().contains("no number") && fault.message().contains("src/meaning.rs:"));
    assert!(fault.backtrace().any(|it| it.ends_with("meaning::number")), "{fault:#}");
    (0..2000).for_each(|_| assert!(meaning::parse("x", &|| ()).is_err()));

    let panic = catch_unwind(|| meaning::parse("1", &|| std::panic::panic_any(7u8))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&7u8));
    let nested = || assert!(meaning::parse("y", &|| ()).is_err());
    assert_eq!(meaning::parse("5", &nested).unwrap(), (5, 2003));
    assert_eq!(totals("unwinding"), (2003, 1));
}

#[test]
fn a_guest_can_catch_a_panic() {
    assert_eq!(meaning::caught("x", &|| (), false), None);
    assert_eq!(meaning::caught("1", &|| panic!("the host's"), false), None);
    assert_eq!(meaning::caught("1", &|| (), false), Some(1));
    let panic = catch_unwind(|| meaning::caught("x", &|| (), true)).unwrap_err();
    assert!(panic.downcast_ref::<Fault>().unwrap().message().contains("src/meaning.rs:"));

    // The runtime marks a panic with this word.
    assert!(catch_unwind(|| meaning::same(0)).is_err());
    assert_eq!(meaning::same(0xfff7_5a3c_96e1_d20b), 0xfff7_5a3c_96e1_d20b);
    assert_eq!(totals("catching"), (2, 1));
}

#[test]
fn a_panic_that_cannot_unwind_ends_the_instance() {
    for instances in 1..3 {
        let fault = meaning::cannot_unwind().unwrap_err();
        assert!(
            fault.kind() == FaultKind::Panic && fault.message().contains("behind C"),
            "{fault}"
        );
        assert_eq!(totals("stuck"), (instances, instances));
    }
}

#[test]
fn a_handle_keeps_what_it_borrowed_before_a_panic() {
    let (mut words, long) = (Words::default(), "b".repeat(2000));
    for word in ["a", &long, "c"] {
        assert!(words.add_and_panic(word).is_err());
    }
    assert_eq!(words.joined(), format!("a{long}c"));
}
