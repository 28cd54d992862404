//! Pointers, buffers and views, against a guest that answers anything.

mod guest;

use guest::{FREES, ORIGIN, UPPER_HALVES, address, at, fault, kind, module, start, start_with};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use wasmify_runtime::__private::{Module, call, count, instantiate};
use wasmify_runtime::{Buffer, Context, ErrorKind, FaultKind, Limits, Ptr, Result, Sandbox};

const PAGE: usize = 1 << 16;
const ITEMS: &str = r#"
    (func (export "echo") (param i64) (result i64) (local.get 0))
    (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
    (func (export "increment") (param i64) (local $at i32)
        (local.set $at (call $offset (local.get 0)))
        (i32.store8 (local.get $at) (i32.add (i32.load8_u (local.get $at)) (i32.const 1))))"#;
const EXPORTS: &[&str] = &["echo", "grow", "increment"];

/// Whatever the guest may return as a pointer.
fn returned<T>(cx: &mut Context, address: u64) -> Ptr<T> {
    call(cx, 0, (address,)).unwrap()
}

fn with_allocator(body: &str) -> Sandbox<Context> {
    instantiate(module("", ITEMS, EXPORTS, body), Limits::new()).unwrap()
}

#[test]
fn a_view_is_the_memory_that_the_guest_uses() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let buffer = sandbox.alloc::<u8>(1000).unwrap();
    let base = sandbox.view(at::<u8>(0).span(1)).unwrap().as_ptr().addr();
    let expected = base + (buffer.ptr().address() - ORIGIN) as usize;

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
    let (good, end) = (address(4), address(PAGE as u32));
    let outside = [(0, 1), (end, 1), (end - 4, 2), (0xffff_fffc, 1), (u64::MAX - 3, 1)];
    let misshapen = [(good, usize::MAX), (good, 1 << 62), (address(2), 1)];
    let below = [(4, 1), (address(0) - 4, 1), (address(0) - 4, 2)];
    let wide = UPPER_HALVES.map(|upper| {
        [(good | upper, 1), (good | upper, 0), (upper, 0), (good, upper as usize | 1)]
    });
    for (address, len) in [&outside[..], &misshapen, &below, wide.as_flattened()].concat() {
        let ptr = returned::<u32>(&mut sandbox, address);
        assert_eq!(kind(sandbox.view(ptr.span(len))), ErrorKind::Invalid, "{address} {len}");
        assert_eq!(kind(sandbox.view_mut(ptr.span(len))), ErrorKind::Invalid);
        assert_eq!(kind(sandbox.views_mut([ptr.span(len)])), ErrorKind::Invalid);
        assert_eq!(kind(sandbox.copy_out(ptr.span(len))), ErrorKind::Invalid);
    }
    let last = returned::<u32>(&mut sandbox, end - 4);
    sandbox.set(last, 7).unwrap();
    assert_eq!(sandbox.get(last).unwrap(), 7);
    assert_eq!(kind(sandbox.set(last.at(1), 7)), ErrorKind::Invalid);
    assert_eq!(sandbox.view(Ptr::<u32>::NULL.span(0)).unwrap(), [0u32; 0]);
}

#[test]
fn only_an_empty_span_may_lie_below_the_origin() {
    let mut sandbox = start(ITEMS, EXPORTS);
    for address in [1, 8, u64::from(ORIGIN) - 1] {
        let ptr = returned::<u8>(&mut sandbox, address);
        assert!(sandbox.view(ptr.span(0)).unwrap().is_empty());
        assert_eq!(kind(sandbox.get(ptr)), ErrorKind::Invalid);
        assert_eq!(kind(sandbox.set(ptr, 1)), ErrorKind::Invalid);
        assert_eq!(kind(sandbox.view_c_str(ptr)), ErrorKind::Invalid);
    }
    assert_eq!(sandbox.get(at::<u8>(0)).unwrap(), 0);
}

#[test]
fn a_pointer_keeps_its_upper_half_and_never_passes_for_its_lower_one() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let text = sandbox.copy_in_str("text").unwrap();
    for upper in UPPER_HALVES {
        let bits = u64::from(text.ptr().address()) | upper;
        sandbox.set(at(16), bits).unwrap();
        for ptr in [returned::<u8>(&mut sandbox, bits), sandbox.get(at(16)).unwrap()] {
            assert_ne!(ptr, text.ptr());
            assert_eq!(ptr.address(), u32::MAX);
            assert_eq!(
                kind(sandbox.get(Ptr::<u8>::from_address(ptr.address()))),
                ErrorKind::Invalid
            );
            assert_eq!(kind(sandbox.view_str(ptr)), ErrorKind::Invalid);
            assert_eq!(kind(sandbox.set(ptr, 1)), ErrorKind::Invalid);
            assert_eq!(call::<_, u64>(&mut sandbox, 0, (ptr,)).unwrap(), bits);
        }
        let almost_null = returned::<u8>(&mut sandbox, upper);
        assert_eq!((almost_null.is_null(), almost_null.address()), (false, u32::MAX));
    }
}

#[test]
fn the_highest_numbers_arrive_as_negative_pointers() {
    let mut sandbox = start(ITEMS, EXPORTS);
    for (number, arrives) in [
        (u32::MAX, -1),
        (u32::MAX - 1, -2),
        (0xfe00_0000, -0x200_0000),
        (0xfdff_ffff, 0xfdff_ffff),
        (1 << 31, 1 << 31),
        (1, 1i64),
    ] {
        let ptr = Ptr::<u8>::from_address(number);
        assert_eq!(call::<_, i64>(&mut sandbox, 0, (ptr,)).unwrap(), arrives);
        sandbox.set(at(16), ptr).unwrap();
        assert_eq!(sandbox.get(at::<i64>(16)).unwrap(), arrives);
        let back = returned::<u8>(&mut sandbox, arrives.cast_unsigned());
        assert_eq!((back, back.address()), (ptr, number));
    }
}

#[test]
fn an_offset_never_wraps_back_into_memory() {
    let mut sandbox = start(ITEMS, EXPORTS);
    for high in [u64::from(u32::MAX) - 7, u64::MAX - 7] {
        let high = returned::<u8>(&mut sandbox, high);
        assert_eq!(kind(sandbox.get(high.at(16))), ErrorKind::Invalid);
        assert_eq!(kind(sandbox.get(high.at(ORIGIN as usize + 16))), ErrorKind::Invalid);
    }
    for count in [1 << 29, 1 << 61] {
        assert_eq!(kind(sandbox.get(at::<u64>(8).at(count))), ErrorKind::Invalid);
    }
    assert_eq!(kind(sandbox.get(Ptr::<u8>::NULL.at(ORIGIN as usize))), ErrorKind::Invalid);
    assert_eq!(kind(sandbox.get(Ptr::<u8>::NULL.at(16))), ErrorKind::Invalid);
}

#[test]
fn invalid_values_are_errors() {
    let mut sandbox = start(ITEMS, EXPORTS);
    assert_eq!(kind(call::<_, bool>(&mut sandbox, 0, (2u64,))), ErrorKind::Invalid);
    assert_eq!(kind(call::<_, char>(&mut sandbox, 0, (0xd800u64,))), ErrorKind::Invalid);
    let text = sandbox.copy_in_str(b"caf\xe9").unwrap();
    assert_eq!(sandbox.view_c_str(text.ptr()).unwrap().to_bytes(), b"caf\xe9");
    assert_eq!(kind(sandbox.view_str(text.ptr())), ErrorKind::Invalid);
    assert_eq!(kind(sandbox.copy_in_str("a\0b")), ErrorKind::Invalid);

    let last = returned::<u8>(&mut sandbox, address(PAGE as u32 - 1));
    sandbox.set(last, b'x').unwrap();
    assert_eq!(kind(sandbox.view_c_str(last)), ErrorKind::Invalid);
}

#[test]
fn a_host_integer_is_never_truncated() {
    let mut sandbox = start(ITEMS, EXPORTS);
    for size in [u32::MAX as usize, 1 << 32, usize::MAX] {
        assert_eq!(call::<_, u64>(&mut sandbox, 0, (size,)).unwrap(), size as u64);
        assert_eq!(call::<_, usize>(&mut sandbox, 0, (size as u64,)).unwrap(), size);
        sandbox.set(at(16), size).unwrap();
        assert_eq!(sandbox.get(at::<u64>(16)).unwrap(), size as u64);
        assert_eq!(sandbox.get(at::<usize>(16)).unwrap(), size);
    }
    for long in [-5, 1 << 31, isize::MIN] {
        assert_eq!(call::<_, i64>(&mut sandbox, 0, (long,)).unwrap(), long as i64);
        assert_eq!(call::<_, isize>(&mut sandbox, 0, (long as i64,)).unwrap(), long);
    }
}

#[test]
fn a_count_above_the_capacity_ends_the_instance() {
    for claimed in [11, -1, 1 << 32 | 1, 1 << 63] {
        let mut sandbox = start(ITEMS, EXPORTS);
        assert_eq!(count(&mut sandbox, 10, 10).unwrap(), 10);
        assert_eq!(fault(count(&mut sandbox, claimed, 10)), FaultKind::Corrupt);
        assert_eq!(fault(call::<_, u64>(&mut sandbox, 0, (0u64,))), FaultKind::Corrupt);
    }
}

#[test]
fn an_allocator_that_returns_garbage_is_a_fault() {
    // Each builtin gives the answer that the test has left for it.
    let wat = r#"(module (memory (export "memory") 1)
        (func (export "wasmify:guest/libc#allocate") (param i64 i64) (result i64) (i64.load (i32.const 0)))
        (func (export "wasmify:guest/libc#resize") (param i64 i64) (result i64) (i64.load (i32.const 8)))
        (func (export "wasmify:guest/libc#errno-address") (result i64) (i64.load (i32.const 8)))
        (func (export "wasmify:guest/libc#release") (param i64)))"#;
    let module = &*Box::leak(Box::new(Module::new(guest::code(wat), &[])));
    let answering = |answers: [u64; 2]| {
        let mut sandbox = instantiate::<Context>(module, Limits::new()).unwrap();
        sandbox.set(at(0), answers).unwrap();
        sandbox
    };
    let good = address(8192);
    answering([good; 2]).read_from(&[1; 12][..], 100).unwrap();
    assert_eq!(fault(answering([address(4097); 2]).copy_in(&[1u32])), FaultKind::Corrupt);
    let wide = UPPER_HALVES.map(|upper| [good | upper, upper]);
    for bad in
        [&[u64::MAX - 7, 0xffff_fff8, address(65528), 8192, address(0) - 4], wide.as_flattened()]
            .concat()
    {
        assert_eq!(
            fault(answering([bad; 2]).copy_in(&[1u32, 2, 3])),
            FaultKind::Corrupt,
            "{bad:#x}"
        );
        let resized = answering([good, bad]).read_from(&[1; 12][..], 100);
        assert_eq!(fault(resized), FaultKind::Corrupt, "{bad:#x}");
    }
    for bad in UPPER_HALVES.map(|upper| good | upper).into_iter().chain([8192]) {
        let mut sandbox = answering([good, bad]);
        let errno = sandbox.errno().unwrap();
        assert_eq!(kind(sandbox.get(errno)), ErrorKind::Invalid, "{bad:#x}");
    }
    assert_eq!(kind(with_allocator("(i64.const 0)").alloc::<u8>(1)), ErrorKind::Limit);
    assert_eq!(
        kind(with_allocator("(i64.const 0)").read_from(&b"a"[..], usize::MAX)),
        ErrorKind::Limit
    );
}

#[test]
fn overlapping_blocks_cannot_be_viewed_together() {
    let mut sandbox = with_allocator("(i64.sub (call $address (i32.const 8192)) (local.get 0))");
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
    let beyond = returned::<u8>(&mut sandbox, address(100 * PAGE as u32));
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
    assert_eq!(sandbox.get(at::<u32>(FREES)).unwrap(), 0);
}

#[test]
fn drop_leaves_the_free_to_the_next_call() {
    let mut sandbox = start(ITEMS, EXPORTS);
    let frees = at::<u32>(FREES);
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
    let (first, last) = (address(0), address(PAGE as u32));
    let addresses = prop_oneof![
        near(0),
        near(first),
        near(last),
        near(1 << 32),
        near(1 << 32 | first),
        near(1 << 63 | first),
        near(u64::MAX)
    ];
    let lens = prop_oneof![
        3 => near(0), 1 => near(PAGE as u64 / 4), 1 => near(1 << 30),
        1 => near(1 << 32), 1 => near(1 << 62), 1 => near(u64::MAX)
    ];
    let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut runner = TestRunner::new_with_rng(Config::with_cases(5000), rng);
    let outcome = runner.run(&(addresses, lens), |(address, len)| {
        let end = u128::from(address) + u128::from(len) * 4;
        let valid = end <= last.into() && address % 4 == 0 && (address >= first || len == 0);
        let view = sandbox.view(Ptr::<u32>::from_bits(address).span(len as usize));
        prop_assert_eq!(view.ok().map(<[u32]>::len), valid.then_some(len as usize));
        Ok(())
    });
    outcome.unwrap();
}
