//! The guest of these tests.

use std::sync::LazyLock;

use wasmify_runtime::__private::{Module, builder};
use wasmify_runtime::{Builder, Context, FnPtr, Limits, Pool, PoolOptions, Result};

use crate::guest;

pub const PAGE: u32 = 1 << 16;
/// The offset of the module's data, and what it is.
pub const GREETING: (u32, &[u8]) = (0x6000, b"hello");

const IMPORTS: &str = r#"
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))"#;

/// Loads and stores take offsets, since the tests aim them by the distance between slots.
const ITEMS: &str = r#"
    (global $secret (export "secret") (mut i64) (i64.const 7))
    (data (i32.const 0x6000) "hello")
    (type $thunk (func (result i32)))
    (func $one (result i32) (i32.const 1))
    (func $two (result i32) (i32.const 2))
    (elem (i32.const 1) $one)
    (elem declare func $two)
    (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))
    (func (export "store") (param i32 i32) (i32.store (local.get 0) (local.get 1)))
    (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))
    (func (export "trap") (unreachable))
    (func (export "spin") (loop $again (br $again)))
    (func (export "invoke") (param i64) (result i32) (call_indirect (type $thunk) (i32.wrap_i64 (local.get 0))))
    (func (export "swap_global") (param i64) (result i64) (global.get $secret) (global.set $secret (local.get 0)))
    (func (export "stack_pointer") (result i64) (global.get $sp))
    (func (export "table_size") (result i32) (table.size $table))
    (func (export "hide") (param $byte i32)
        (i64.store (i32.const 16) (call $address (i32.const 32)))
        (i64.store (i32.const 24) (i64.const 8))
        (i64.store (i32.const 32) (i64.const 0x5a5a5a5a5a5a5a5a))
        (drop (call $write (i32.const 2) (call $address32 (i32.const 16)) (i32.const 1) (call $address32 (i32.const 40))))
        (memory.fill (i32.const 0) (local.get $byte) (i32.shl (memory.size) (i32.const 16)))
        (global.set $secret (i64.extend_i32_u (local.get $byte)))
        (global.set $sp (i64.extend_i32_u (local.get $byte)))
        (table.set $table (i32.const 1) (ref.func $two))
        (drop (table.grow $table (ref.func $two) (i32.const 3))))
    (func (export "draw") (result i64)
        (drop (call $random (call $address32 (i32.const 64)) (i32.const 8))) (i64.load (i32.const 64)))
    (func (export "sleep")
        (i64.store (i32.const 152) (i64.const 600000000000))
        (drop (call $poll (call $address32 (i32.const 128)) (call $address32 (i32.const 256))
                          (i32.const 1) (call $address32 (i32.const 320)))))
    (func (export "count_and_trap") (param i32)
        (loop $again
            (i32.store (i32.and (local.get 0) (i32.const 1020)) (local.get 0))
            (br_if $again (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
        (unreachable))
    (func (export "load_from") (param i64) (result i32)
        (i32.load (call_indirect (type $thunk) (i32.wrap_i64 (local.get 0)))))
    (func (export "await_address") (result i32)
        (loop $again
            ;; The store may be to any address, so that the load stays in the loop.
            (i32.store (i32.add (i32.const 104) (i32.load (i32.const 108))) (i32.const 1))
            (br_if $again (i32.eqz (i32.load (i32.const 100)))))
        (i32.load (i32.load (i32.const 100))))"#;

pub fn module() -> &'static Module {
    static MODULE: LazyLock<&Module> =
        LazyLock::new(|| guest::module(IMPORTS, ITEMS, EXPORTS, guest::ALLOCATE));
    *MODULE
}

pub fn tenants(limits: Limits) -> Builder<Context> {
    builder(module()).limits(limits)
}

pub fn pool(options: impl Into<PoolOptions>) -> Pool<Context> {
    tenants(Limits::new().memory(64 << 20)).pool(options).unwrap()
}

pub type Thunk = FnPtr<(), u32>;

guest::functions! {
    trait Tenant;
    0 load(offset: u32) -> u32;
    1 store(offset: u32, value: u32) -> ();
    2 grow(pages: u32) -> u32;
    3 trap() -> ();
    4 spin() -> ();
    5 invoke(function: Thunk) -> u32;
    6 swap_global(value: u64) -> u64;
    7 stack_pointer() -> u64;
    8 table_size() -> u32;
    9 hide(byte: u32) -> ();
    10 draw() -> u64;
    11 sleep() -> ();
    12 load_from(function: Thunk) -> u32;
    13 await_address() -> u32;
    14 count_and_trap(turns: u32) -> ();
}

/// All of memory.
pub fn memory(cx: &mut Context) -> &mut [u8] {
    let size = cx.grow(0).unwrap() * PAGE;
    cx.view_mut(guest::at(0).span(size as usize)).unwrap()
}

/// Where the memory lies in the host.
pub fn base(cx: &mut Context) -> usize {
    memory(cx).as_ptr().expose_provenance()
}
