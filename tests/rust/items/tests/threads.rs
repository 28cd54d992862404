//! This crate's own guest has no mutable statics, and that of the library has some.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use items::waits::{crashes, locks, shared};
use wasmify_runtime::{Shared, counters, sandbox};

#[test]
fn calls_that_wait_for_each_other_take_turns_and_end_in_any_order() {
    let ((to_second, from_first), (to_first, from_second)) = (mpsc::channel(), mpsc::channel());
    let first = thread::spawn(move || {
        let total = shared::around(1, &mut || {
            to_second.send(()).unwrap();
            from_second.recv().unwrap()
        });
        (total, to_second.send(()))
    });
    from_first.recv().unwrap();
    let second = shared::around(2, &mut || {
        to_first.send(()).unwrap();
        from_first.recv().unwrap()
    });
    assert_eq!((first.join().unwrap().0, second), (3, 4));

    let all_inside = Barrier::new(4);
    thread::scope(|scope| {
        for mark in 0..4 {
            let all_inside = &all_inside;
            scope.spawn(move || {
                (0..20).for_each(|_| _ = shared::around(mark, &mut || _ = all_inside.wait()));
            });
        }
    });
    assert_eq!(shared::around(0, &mut || ()), 4 + 2 * 80 + 2);
}

#[test]
fn a_lock_in_the_guest_is_waited_for() {
    let (inside, entered) = mpsc::channel();
    let holder = thread::spawn(move || {
        locks::locked('a', &|| {
            inside.send(()).unwrap();
            thread::sleep(Duration::from_millis(100));
        })
    });
    entered.recv().unwrap();
    assert_eq!(locks::locked('b', &|| ()), "aabb");
    assert_eq!(holder.join().unwrap(), "aa");
}

#[test]
fn a_crash_ends_the_calls_that_are_suspended() {
    let fault = crashes::wait(&|| {
        let other = || (crashes::crash().is_err(), crashes::wait(&|| ()).is_ok());
        assert_eq!(thread::spawn(other).join().unwrap(), (true, true));
        assert!(crashes::wait(&|| ()).is_err());
    });
    assert_eq!(fault.unwrap_err().kind(), wasmify_runtime::FaultKind::Abort);
    assert!(crashes::wait(&|| ()).is_ok());
}

#[sandbox(name = "stateless")]
mod stateless {
    pub struct Sum(u64);

    pub fn new(wait: &dyn Fn()) -> Sum {
        wait();
        Sum(0)
    }

    pub fn add(sum: &mut Sum, more: u64) -> u64 {
        sum.0 += more;
        sum.0
    }
}

#[sandbox(name = "bound")]
mod bound {
    #[derive(PartialEq)]
    pub struct Name(String);

    pub fn new(text: &str, wait: &dyn Fn()) -> Name {
        wait();
        Name(text.to_owned())
    }
}

#[sandbox(name = "viewed")]
fn zeros() -> Shared<u8> {
    Shared::zeroed(1)
}

#[sandbox(name = "viewed")]
fn double(number: u32) -> u32 {
    number * 2
}

fn instances(name: &str) -> u64 {
    counters().iter().find(|it| it.name == name).unwrap().instances
}

#[test]
fn a_stateless_sandbox_runs_calls_side_by_side() {
    if thread::available_parallelism().unwrap().get() == 1 {
        return eprintln!("skipped: a sandbox has no replica on one core");
    }
    let both = Barrier::new(2);
    let make = || (stateless::new(&|| _ = both.wait()), bound::new("a", &|| _ = both.wait()));
    let [(mut one, first), (mut other, second)] =
        thread::scope(|scope| [scope.spawn(make), scope.spawn(make)].map(|it| it.join().unwrap()));
    assert_eq!([stateless::add(&mut one, 1), stateless::add(&mut other, 2)], [1, 2]);
    assert!(first == second);
    assert_eq!([instances("stateless"), instances("bound")], [2, 1]);

    // A view holds its instance for good.
    assert_eq!(zeros().view(|_| thread::spawn(|| double(2)).join().unwrap()), 4);
}
