#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::Arc;

use super::journal::Journal;
use super::*;
use crate::drop_in::caller::{HandlePointer, Region, Value};
use crate::drop_in::table::Expr::At;
use crate::drop_in::table::{Function, Kind, Operand, Owner, Setting, Shape};
use crate::drop_in::tests::{KIND, METHOD, NUMBER, READ, TEXT, with_handle, word, word_of};

fn region(address: usize, len: usize) -> Region {
    // SAFETY: each test passes a token without bytes, or an array that outlives the region's use.
    unsafe { Region::new(std::ptr::with_exposed_provenance(address), len) }
}

#[test]
fn a_token_holds_its_handle_until_it_is_released_and_fits_only_its_kind() {
    static OTHER: Kind = Kind { name: "other", ..KIND };
    let handle = Handle::new(&KIND);
    let (region, alive) = (region(handle.token(), 0), Arc::downgrade(&handle));
    drop(handle);
    assert!(Handle::find(HandlePointer { kind: &OTHER, region }).is_err());
    Handle::find(HandlePointer { kind: &KIND, region }).unwrap().unwrap().release();
    assert_eq!(alive.strong_count(), 0);
}

#[test]
fn a_struct_without_a_token_has_no_handle() {
    static PLAIN: Kind = Kind { object: Some((16, 8)), ..KIND };
    let words = [1_usize, 0];
    let region = region(words.as_ptr().expose_provenance(), 16);
    assert!(Handle::find(HandlePointer { kind: &PLAIN, region }).unwrap().is_none());
}

#[test]
fn a_journal_keeps_copies_of_the_last_setting_for_each_key() {
    static SET: Function = Function {
        slots: &[NUMBER, word(Shape::String { kept: false }), NUMBER],
        setting: Some(Setting { per: &[0], once: false }),
        ..Function::DEFAULT
    };
    let mut journal = Journal::default();
    for (key, byte) in [(1, b'a'), (2, b'b'), (1, b'c')] {
        let text = [byte];
        let input = Value::Input(region(text.as_ptr().expose_provenance(), 1));
        journal.record(RecordedCall::new(&SET, &[Value::Number(key), input, Value::Absent]));
    }
    let saved: Vec<_> = journal.calls.iter().map(|it| it.values()[1].input().unwrap()[0]).collect();
    assert_eq!((&saved[..], journal.has_gaps), (&b"bc"[..], false));
    journal.record(None);
    assert!(journal.has_gaps);
}

#[test]
fn a_lent_copy_lasts_as_long_as_its_handle_and_needs_one() {
    const LENT: Shape = Shape::Text { optional: false, owner: Owner::Handle { replaced: false } };
    static NAME: Function = Function { slots: &[READ, NUMBER, word(LENT)], ..METHOD };
    let read = |address: i64| {
        // SAFETY: the shim returns a string that is valid while the handle is.
        unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(address as usize)) }
    };
    with_handle(|handle| {
        let copies = [TEXT, TEXT + 2].map(|text| word_of(&NAME, [handle, text]));
        assert_eq!(copies.map(read), [c"text", c"xt"]);
    });
    assert_eq!(read(word_of(&NAME, [0, TEXT])), c"sandbox fault: the call cannot be made");
}

#[test]
fn calls_without_a_handle_remember_only_the_last_input() {
    let function = Function { tells: &[("width", At(&[0]))], ..Function::DEFAULT };
    let recall = |byte| LastInput::recall(&function, &[Value::Saved([byte].into())]).unwrap();
    recall(1).remember(&[("width", 3)]);
    assert!(recall(1).observed.contains(&("width", 3)));
    recall(2).remember(&[]);
    assert!(!recall(1).observed.contains(&("width", 3)));
}
