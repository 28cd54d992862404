use super::residents::Resident;
use super::*;
use crate::drop_in::marshal::install;
use crate::drop_in::table::Function;
use crate::drop_in::tests::{DATA, FREE, GET, KIND, LIBRARY, SET, library};
use crate::module::own_export;
use crate::{Context, ErrorKind, Result};

/// Stores a number in the guest, and returns the one that was there.
fn swap(instance: &Instance, new: u8) -> Result<u8> {
    instance.enter(|cx| Ok(std::mem::replace(&mut cx.view_at_mut(0x100_0100, 1)?[0], new)))
}

#[test]
fn handles_hold_no_more_instances_than_the_settings_allow() {
    let library = &*Box::leak(Box::new(library(Settings::new().instances(1))));
    let first = library.instance_for(&KIND).unwrap();
    assert_eq!(library.instance_for(&KIND).err().map(|it| it.kind()), Some(ErrorKind::Full));
    drop(first);
    assert!(library.instance_for(&KIND).is_ok());
}

#[test]
fn a_parked_instance_keeps_its_memory_globals_and_callbacks() {
    let instance = LIBRARY.instance_for(&KIND).unwrap();
    let new = |cx: &mut Context| cx.machine_mut().call(own_export(2), &[]);
    let (first, (callback, _kept)) = instance
        .enter(|cx| {
            assert!(cx.machine_mut().grow(1 << 16));
            *cx.machine_mut().memory_mut().0.last_mut().unwrap() = 9;
            cx.view_at_mut(DATA, 4)?.fill(0);
            Ok((new(cx)?, install::<(u64,), u64>(cx, Box::new(|_, bits| Ok(bits[0] + 1)))?))
        })
        .unwrap();
    assert_eq!([instance.park(), instance.park()], [false, true], "it has just been used");

    let check = |cx: &mut Context| {
        assert_eq!(cx.machine().memory().0.last(), Some(&9));
        assert_eq!(cx.view_at(DATA, 4)?, [0; 4]);
        assert!(new(cx)? > first, "the allocator's global has moved on");
        cx.machine_mut().call(own_export(8), &[0, callback, 0])
    };
    assert_eq!(instance.enter(check).unwrap(), 0xbae);
}

#[test]
fn only_pure_functions_share_an_instance() {
    let twice =
        |function| [1, 2].map(|new| LIBRARY.with_instance(function, |it| swap(it, new)).unwrap());
    assert_eq!(twice(&Function::DEFAULT), [0, 0]);
    assert_eq!(twice(&Function { pure: true, ..Function::DEFAULT }), [0, 1]);
}

#[test]
fn an_instance_is_never_entered_after_a_fault() {
    let instance = LIBRARY.instance_for(&KIND).unwrap();
    assert!(instance.enter(|cx| cx.machine_mut().call(own_export(6), &[0])).is_err());
    assert!(!instance.is_alive());
    assert_eq!(swap(&instance, 1).unwrap_err().kind(), ErrorKind::Fault);
}

#[test]
fn a_callback_runs_and_reenters_only_where_the_function_allows_it() {
    let instance = LIBRARY.instance_for(&KIND).unwrap();
    let runs = |function, kept| {
        instance.reentry.replace(CallbackPolicy::of(function));
        instance.enter(|cx| instance.reentry.call_back(cx, kept, || swap(&instance, 1))?).is_ok()
    };
    assert_eq!([&SET, &GET, &FREE].map(|it| runs(it, false)), [true, true, false]);
    assert_eq!([&SET, &GET, &FREE].map(|it| runs(it, true)), [true, false, false]);
}
