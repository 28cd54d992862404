//! The guest of these tests, and objects for it.

use std::sync::LazyLock;

use wasmify_runtime::__private::{Module, builder};
use wasmify_runtime::exchange::{Array, Exchange, Object};
use wasmify_runtime::{Builder, Context, FnPtr, Limits, Result, Sandbox};

use crate::guest;

pub const CAPACITY: usize = 16 << 20;
/// Sizes of objects that are copied, mapped, and mapped with whole page tables.
pub const SIZES: [usize; 3] = [1000, 300 << 10, 5 << 20];
/// Where an object of [`filled`] has its bytes.
pub const PAYLOAD: u32 = 32;
pub const ROOT: u32 = size_of::<Array<u8>>() as u32;

pub type Bytes = Object<Array<u8>>;
pub type Thunk = FnPtr<(), u32>;

const IMPORTS: &str = r#"
    (import "wasmify:guest/exchange" "create" (func $create (param i32 i32) (result i64)))
    (import "wasmify:guest/exchange" "open" (func $open (param i64 i32 i32) (result i64)))
    (import "wasmify:guest/exchange" "release" (func $release (param i64) (result i32)))
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))"#;

/// An address here has 32 bits, as in the answer of `open`.
const ITEMS: &str = r#"
    (type $thunk (func (result i32)))
    (func (export "create") (param i32 i32) (result i64) (call $create (local.get 0) (local.get 1)))
    (func (export "open") (param i64 i32 i32) (result i64) (call $open (local.get 0) (local.get 1) (local.get 2)))
    (func (export "release") (param i64) (result i32) (call $release (local.get 0)))
    (func (export "load") (param i32) (result i32) (i32.load8_u (call $offset32 (local.get 0))))
    (func (export "store") (param i32 i32) (i32.store8 (call $offset32 (local.get 0)) (local.get 1)))
    (func (export "copy") (param i32 i32 i32)
        (memory.copy (call $offset32 (local.get 0)) (call $offset32 (local.get 1)) (local.get 2)))
    (func (export "fill") (param i32 i32 i32)
        (memory.fill (call $offset32 (local.get 0)) (local.get 1) (local.get 2)))
    (func (export "random") (param i32 i32) (result i32) (call $random (local.get 0) (local.get 1)))
    (func (export "print") (param i32 i32) (result i32)
        (i64.store (i32.const 16) (i64.extend_i32_u (local.get 0)))
        (i64.store (i32.const 24) (i64.extend_i32_u (local.get 1)))
        (call $write (i32.const 2) (call $address32 (i32.const 16)) (i32.const 1) (call $address32 (i32.const 32))))
    (func (export "trap") (unreachable))
    (func (export "invoke") (param i64) (result i32) (call_indirect (type $thunk) (i32.wrap_i64 (local.get 0))))
    (func (export "size") (result i32) (i32.shl (memory.size) (i32.const 16)))
    (func (export "sees") (param $word i64) (result i32) (local $at i32)
        (loop $next
            (if (i64.eq (i64.load (local.get $at)) (local.get $word)) (then (return (i32.const 1))))
            (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 512)))
                                   (i32.shl (memory.size) (i32.const 16)))))
        (i32.const 0))
    (func (export "flicker") (param $at i32) (param $len i32) (param $turns i32)
        (loop $again
            (memory.fill (call $offset32 (local.get $at)) (local.get $turns) (local.get $len))
            (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))))))
    (func (export "spin") (loop $again (br $again)))"#;

guest::functions! {
    trait Guest;
    0 create(root: u32, room: u32) -> u64;
    1 open(handle: u64, root: u32, lent: bool) -> u64;
    2 release(handle: u64) -> bool;
    3 load(address: u32) -> u8;
    4 store(address: u32, byte: u8) -> ();
    5 copy(to: u32, from: u32, len: u32) -> ();
    6 fill(to: u32, byte: u8, len: u32) -> ();
    7 random(to: u32, len: u32) -> u32;
    8 print(from: u32, len: u32) -> u32;
    9 trap() -> ();
    10 invoke(function: Thunk) -> u32;
    11 size() -> u32;
    12 sees(word: u64) -> bool;
    13 flicker(to: u32, len: u32, turns: u32) -> ();
    14 spin() -> ();
}

pub fn guests() -> Builder<Context> {
    static MODULE: LazyLock<&Module> =
        LazyLock::new(|| guest::module(IMPORTS, ITEMS, EXPORTS, guest::ALLOCATE));
    builder(*MODULE).limits(Limits::new().memory(64 << 20))
}

pub fn member(exchange: &Exchange) -> Sandbox<Context> {
    let mut sandbox = guests().start().unwrap();
    exchange.admit(&mut sandbox, usize::MAX).unwrap();
    sandbox
}

pub fn enforced() -> Exchange {
    Exchange::new(CAPACITY).unwrap()
}

pub fn both_modes() -> [Exchange; 2] {
    [enforced(), Exchange::with_mutual_trust(CAPACITY).unwrap()]
}

pub fn filled(exchange: &Exchange, len: usize, byte: u8) -> Result<Bytes> {
    let mut object: Bytes = exchange.create(len)?;
    object.write(|it| {
        **it = it.new_array(len)?;
        let bytes = it.slice_mut(**it)?;
        assert!(is_all(bytes, 0), "a new object is not zeros");
        bytes.fill(byte);
        Ok(())
    })?;
    Ok(object)
}

pub fn holds(object: &Bytes, len: usize, byte: u8) -> bool {
    object.read(|it| Ok(it.len() == len && is_all(it.slice(**it)?, byte))).unwrap()
}

fn is_all(bytes: &[u8], byte: u8) -> bool {
    bytes.chunks(4096).all(|chunk| *chunk == [byte; 4096][..chunk.len()])
}

/// Where the guest sees the bytes of an object of [`filled`].
pub fn payload(cx: &mut Context, handle: u64, lent: bool) -> u32 {
    let place = cx.open(handle, ROOT, lent).unwrap();
    assert_ne!(place, 0);
    place as u32 + PAYLOAD
}

/// Whether the guest finds the bytes of an object of [`filled`] anywhere in its memory.
pub fn sees(cx: &mut Context, byte: u8) -> bool {
    cx.sees(u64::from_ne_bytes([byte; 8])).unwrap()
}
