//! Pointers, buffers and views, against a guest that answers anything.

mod guest;

use guest::{FREES, fault, kind, module, start, start_with};
use proptest::prelude::*;
use wasmify_runtime::__private::{call, count, instantiate};
use wasmify_runtime::{Buffer, Context, ErrorKind, FaultKind, Limits, Ptr, Result, Sandbox};

const PAGE: usize = 1 << 16;
const ITEMS: &str = r#"
    (func (export "echo") (param i32) (result i32) (local.get 0))
    (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
    (func (export "increment") (param i32)
        (i32.store8 (local.get 0) (i32.add (i32.load8_u (local.get 0)) (i32.const 1))))"#;
const EXPORTS: &[&str] = &["echo", "grow", "increment"];

/// Whatever the guest may return as a pointer.
fn returned<T>(cx: &mut Context, address: u32) -> Ptr<T> {
    call(cx, 0, (address,)).unwrap()
}

fn with_allocator(body: &str) -> Sandbox<Context> {
    instantiate(module("", ITEMS, EXPORTS, body), Limits::new()).unwrap()
}

#[test]
fn a_view_is_the_memory_that_the_guest_uses() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let buffer = sandbox.alloc::<u8>(1000).unwrap();
    let base = sandbox.view(Ptr::<u8>::from_address(1).span(1)).unwrap().as_ptr().addr() - 1;
    let expected = base + buffer.ptr().address() as usize;

    let view = sandbox.view_mut(&buffer).unwrap();
    assert_eq!(view.as_ptr().addr(), expected);
    view[700] = 41;
    call::<_, ()>(&mut sandbox, 2, (buffer.ptr().at(700),)).unwrap();
    let view = sandbox.view(buffer.slice(700..).unwrap()).unwrap();
    assert_eq!((view.as_ptr().addr(), view[0]), (expected + 700, 42));
}

#[test]
fn a_reader_writes_straight_into_the_sandbox() {
    struct Spy(Option<usize>);
    impl std::io::Read for Spy {
        fn read(&mut self, room: &mut [u8]) -> std::io::Result<usize> {
            let first = self.0.is_none();
            self.0.get_or_insert(room.as_ptr().addr());
            Ok(if first { 5 } else { 0 })
        }
    }
    let (mut sandbox, mut spy) = (start(ITEMS, EXPORTS), Spy(None));
    let buffer = sandbox.read_from(&mut spy, 100).unwrap();
    assert_eq!((buffer.len(), Some(sandbox.view(&buffer).unwrap().as_ptr().addr())), (5, spy.0));
}

#[test]
fn read_from_takes_exactly_its_maximum() {
    let mut sandbox = start(ITEMS, EXPORTS);
    assert_eq!(sandbox.read_from(&b"abc"[..], 3).unwrap().len(), 3);
    assert_eq!(kind(sandbox.read_from(&b"abcd"[..], 3)), ErrorKind::Limit);
    assert!(sandbox.read_from(&b""[..], 0).unwrap().is_empty());
}

#[test]
fn bad_pointers_and_lengths_are_errors() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let end = PAGE as u32;
    for (address, len) in
        [(0, 1), (end, 1), (end - 4, 2), (u32::MAX - 3, 1), (4, usize::MAX), (4, 1 << 62), (2, 1)]
    {
        let ptr = returned::<u32>(&mut sandbox, address);
        assert_eq!(kind(sandbox.view(ptr.span(len))), ErrorKind::Invalid, "{address} {len}");
        assert_eq!(kind(sandbox.view_mut(ptr.span(len))), ErrorKind::Invalid);
        assert_eq!(kind(sandbox.copy_out(ptr.span(len))), ErrorKind::Invalid);
    }
    let last = returned::<u32>(&mut sandbox, end - 4);
    sandbox.set(last, 7).unwrap();
    assert_eq!(sandbox.get(last).unwrap(), 7);
    assert_eq!(kind(sandbox.set(last.at(1), 7)), ErrorKind::Invalid);
    assert_eq!(sandbox.view(Ptr::<u32>::NULL.span(0)).unwrap(), [0u32; 0]);
}

#[test]
fn an_offset_never_wraps_back_into_memory() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let high = returned::<u8>(&mut sandbox, u32::MAX - 7);
    assert_eq!(kind(sandbox.get(high.at(16))), ErrorKind::Invalid);
    assert_eq!(kind(sandbox.get(Ptr::<u64>::from_address(8).at(1 << 61))), ErrorKind::Invalid);
    assert_eq!(kind(sandbox.get(Ptr::<u8>::NULL.at(16))), ErrorKind::Invalid);
}

#[test]
fn invalid_values_are_errors() {
    let mut sandbox = start(ITEMS, EXPORTS);
    assert_eq!(kind(call::<_, bool>(&mut sandbox, 0, (2u32,))), ErrorKind::Invalid);
    assert_eq!(kind(call::<_, char>(&mut sandbox, 0, (0xd800u32,))), ErrorKind::Invalid);
    let text = sandbox.copy_in_str(b"caf\xe9").unwrap();
    assert_eq!(sandbox.view_c_str(text.ptr()).unwrap().to_bytes(), b"caf\xe9");
    assert_eq!(kind(sandbox.view_str(text.ptr())), ErrorKind::Invalid);
    assert_eq!(kind(sandbox.copy_in_str("a\0b")), ErrorKind::Invalid);

    let last = returned::<u8>(&mut sandbox, PAGE as u32 - 1);
    sandbox.set(last, b'x').unwrap();
    assert_eq!(kind(sandbox.view_c_str(last)), ErrorKind::Invalid);
}

#[test]
fn a_host_integer_is_never_truncated() {
    let mut sandbox = start(ITEMS, EXPORTS);
    assert_eq!(kind(call::<_, usize>(&mut sandbox, 0, (1usize << 32,))), ErrorKind::Invalid);
    assert_eq!(kind(call::<_, isize>(&mut sandbox, 0, (1isize << 31,))), ErrorKind::Invalid);
    assert_eq!(call::<_, isize>(&mut sandbox, 0, (-5isize,)).unwrap(), -5);
    assert_eq!(call::<_, usize>(&mut sandbox, 0, (u32::MAX as usize,)).unwrap(), u32::MAX as usize);
}

#[test]
fn a_count_above_the_capacity_ends_the_instance() {
    for claimed in [11, -1] {
        let mut sandbox = start(ITEMS, EXPORTS);
        assert_eq!(count(&mut sandbox, 10, 10).unwrap(), 10);
        assert_eq!(fault(count(&mut sandbox, claimed, 10)), FaultKind::Corrupt);
        assert_eq!(fault(call::<_, u32>(&mut sandbox, 0, (0u32,))), FaultKind::Corrupt);
    }
}

#[test]
fn an_allocator_that_returns_garbage_is_a_fault() {
    for address in [-8, 65528, 4097] {
        let mut sandbox = with_allocator(&format!("(i32.const {address})"));
        assert_eq!(fault(sandbox.copy_in(&[1u32, 2, 3])), FaultKind::Corrupt, "{address}");
    }
    assert_eq!(kind(with_allocator("(i32.const 0)").alloc::<u8>(1)), ErrorKind::Limit);
    assert_eq!(
        kind(with_allocator("(i32.const 0)").read_from(&b"a"[..], usize::MAX)),
        ErrorKind::Limit
    );
}

#[test]
fn overlapping_blocks_cannot_be_viewed_together() {
    let mut sandbox = with_allocator("(i32.sub (i32.const 8192) (local.get 0))");
    let [a, b, empty]: [Buffer; 3] = [64, 16, 0].map(|len| sandbox.alloc(len).unwrap());
    assert_eq!(kind(sandbox.views_mut([&a, &b])), ErrorKind::Invalid);
    assert_eq!(kind(sandbox.views_mut([&a, &a])), ErrorKind::Invalid);
    let [left, right, _] =
        sandbox.views_mut([a.slice(..48).unwrap(), (&b).into(), (&empty).into()]).unwrap();
    assert_eq!(left.as_ptr_range().end, right.as_ptr());
}

#[test]
fn memory_that_grows_in_a_call_is_seen_at_its_new_size() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let buffer = sandbox.copy_in(b"before").unwrap();
    let beyond = returned::<u8>(&mut sandbox, 100 * PAGE as u32);
    assert_eq!(kind(sandbox.get(beyond)), ErrorKind::Invalid);
    assert_eq!(call::<_, i32>(&mut sandbox, 1, (100u32,)).unwrap(), 1);
    assert_eq!(sandbox.get(beyond).unwrap(), 0);
    assert_eq!(sandbox.view(&buffer).unwrap(), b"before");
}

#[test]
fn a_pointer_works_only_with_its_own_instance() {
    let (mut sandbox, mut other) = (start(ITEMS, EXPORTS), start(ITEMS, EXPORTS));
    let buffer = sandbox.copy_in(b"mine").unwrap();
    let slot = other.alloc::<Ptr<u8>>(1).unwrap();
    assert_eq!(kind(other.view(&buffer)), ErrorKind::Invalid);
    assert_eq!(kind(other.set(slot.ptr(), buffer.ptr())), ErrorKind::Invalid);
    assert_eq!(kind(call::<_, ()>(&mut other, 2, (buffer.ptr(),))), ErrorKind::Invalid);

    sandbox.reset().unwrap();
    assert_eq!(kind(sandbox.view(&buffer)), ErrorKind::Invalid);
    drop(buffer);
    returned::<u8>(&mut sandbox, 0);
    assert_eq!(sandbox.get(Ptr::<u32>::from_address(FREES)).unwrap(), 0);
}

#[test]
fn drop_leaves_the_free_to_the_next_call() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let frees = Ptr::<u32>::from_address(FREES);
    let [dropped, forgotten, given]: [Buffer; 3] = [(); 3].map(|()| sandbox.alloc(1).unwrap());
    std::thread::spawn(|| drop(dropped)).join().unwrap();
    std::mem::forget(forgotten);
    let _ = given.into_ptr();
    assert_eq!(sandbox.get(frees).unwrap(), 0);
    returned::<u8>(&mut sandbox, 0);
    assert_eq!(sandbox.get(frees).unwrap(), 1);
}

#[test]
fn the_host_meets_the_memory_limit_without_a_fault() -> Result<()> {
    let mut sandbox = start_with(ITEMS, EXPORTS, Limits::new().memory(1 << 20));
    let _half = sandbox.alloc::<u8>(600 << 10)?;
    for len in [600 << 10, 2 << 20, usize::MAX] {
        assert_eq!(kind(sandbox.alloc::<u64>(len)), ErrorKind::Limit);
    }
    assert_eq!(kind(sandbox.read_from(std::io::repeat(0), usize::MAX)), ErrorKind::Limit);
    assert!(sandbox.fault().is_none());
    Ok(())
}

#[test]
fn a_view_exists_exactly_when_its_span_lies_in_memory() {
    let sandbox = start(ITEMS, EXPORTS);
    let near = |at: u64| at.saturating_sub(40)..=at.saturating_add(40);
    let addresses = prop_oneof![near(0), near(PAGE as u64), near(u64::from(u32::MAX) - 40)];
    let lens =
        prop_oneof![near(0), near(PAGE as u64 / 4), near(1 << 30), near(1 << 62), near(u64::MAX)];
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let outcome = runner.run(&(addresses, lens), |(address, len)| {
        let end = u128::from(address) + u128::from(len) * 4;
        let valid = end <= PAGE as u128 && address % 4 == 0 && (address != 0 || len == 0);
        let view = sandbox.view(Ptr::<u32>::from_address(address as u32).span(len as usize));
        prop_assert_eq!(view.ok().map(<[u32]>::len), valid.then_some(len as usize));
        Ok(())
    });
    outcome.unwrap();
}
