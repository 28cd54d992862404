//! Guests written in WebAssembly text, for tests that need one that misbehaves.

#![allow(dead_code, unused_macros, reason = "each test file uses a part")]

use wasmify_runtime::__private::{Code, Module, instantiate};
use wasmify_runtime::{Context, ErrorKind, FaultKind, Limits, Ptr, Result, Sandbox};

/// The address of the first byte of memory.
pub const ORIGIN: u32 = 0x100_0000;
/// Upper halves, each of which makes a good pointer or length a bad one.
pub const UPPER_HALVES: [u64; 3] = [1 << 32, 1 << 63, 0xffff_ffff << 32];

/// Instructions take offsets into memory, and the host takes addresses. WASI's have 32 bits.
pub const ADDRESSING: &str = r#"
    (func $offset32 (param i32) (result i32) (i32.sub (local.get 0) (i32.const 0x1000000)))
    (func $address32 (param i32) (result i32) (i32.add (local.get 0) (i32.const 0x1000000)))
    (func $offset (param i64) (result i32) (call $offset32 (i32.wrap_i64 (local.get 0))))
    (func $address (param i32) (result i64) (i64.extend_i32_u (call $address32 (local.get 0))))"#;

/// A bump allocator that grows memory as it needs to.
pub const ALLOCATE: &str = r#"
    (local $block i32) (local $end i64)
    (local.set $block (global.get $top))
    (local.set $end (i64.add (i64.extend_i32_u (local.get $block)) (local.get 0)))
    (block $enough (loop $grow
        (br_if $enough (i64.le_u (local.get $end) (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16))))
        (br_if $grow (i32.ne (memory.grow (i32.const 1)) (i32.const -1)))
        (return (i64.const 0))))
    (global.set $top (i32.and (i32.add (i32.wrap_i64 (local.get $end)) (i32.const 16)) (i32.const -16)))
    (call $address (local.get $block))"#;
/// The offset at which a guest counts its frees.
pub const FREES: u32 = 8;
/// The first value of the stack pointer.
pub const STACK_TOP: u64 = address(4096);

/// The address of the byte at this offset into memory.
pub const fn address(offset: u32) -> u64 {
    ORIGIN as u64 + offset as u64
}

/// A pointer to the byte at this offset into memory.
pub const fn at<T>(offset: u32) -> Ptr<T> {
    Ptr::from_address(ORIGIN + offset)
}

/// A command that runs this test program again, under the emulator if it has one.
pub fn this_program() -> std::process::Command {
    let emulator = std::env::var_os("WASMIFY_TEST_EMULATOR").map(Into::into);
    let mut words = emulator.into_iter().chain([std::env::current_exe().unwrap()]);
    let mut command = std::process::Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// A module with these imports and functions. A call names a function by its place in `exports`.
pub fn module(
    imports: &str,
    items: &str,
    exports: &'static [&str],
    allocate: &str,
) -> &'static Module {
    let wat = format!(
        r#"(module {imports}
            (memory (export "memory") 1)
            (table $table (export "__indirect_function_table") 2 funcref)
            (global $sp (export "__stack_pointer") (mut i64) (i64.const {STACK_TOP}))
            (global $top (export "top") (mut i32) (i32.const 8192))
            (func (export "wasmify:guest/libc#allocate") (param i64 i64) (result i64) {allocate})
            (func (export "wasmify:guest/libc#resize") (param i64 i64) (result i64) (local.get 0))
            (func (export "wasmify:guest/libc#release") (param i64)
                (i32.store (i32.const {FREES}) (i32.add (i32.load (i32.const {FREES})) (i32.const 1))))
            {ADDRESSING}
            {items})"#
    );
    Box::leak(Box::new(Module::new(code(&wat), exports)))
}

/// The code of a whole module, for the back end under test.
pub fn code(wat: &str) -> Code {
    let wasm = wat::parse_str(wat).unwrap();
    if is_native() { native(&wasm) } else { Code::wasm(wasm.leak()) }
}

/// `WASMIFY_TEST_BACKEND=native` runs the tests on the native back end.
pub fn is_native() -> bool {
    std::env::var("WASMIFY_TEST_BACKEND").is_ok_and(|backend| backend == "native")
}

#[cfg(native)]
pub fn native(wasm: &[u8]) -> Code {
    // SAFETY: it is the translator's output.
    unsafe { Code::native(wasmify_sfi_testing::Loaded::new(wasm).unwrap().leak()) }
}

#[cfg(not(native))]
pub fn native(_: &[u8]) -> Code {
    panic!("this target or this set of features has no native back end")
}

pub fn start(items: &str, exports: &'static [&str]) -> Sandbox<Context> {
    start_with(items, exports, Limits::new())
}

pub fn start_with(items: &str, exports: &'static [&str], limits: Limits) -> Sandbox<Context> {
    instantiate(module("", items, exports, ALLOCATE), limits).unwrap()
}

#[track_caller]
pub fn kind<T>(result: Result<T>) -> ErrorKind {
    result.err().expect("an error").kind()
}

#[track_caller]
pub fn fault<T>(result: Result<T>) -> FaultKind {
    let error = result.err().expect("an error");
    error.fault().unwrap_or_else(|| panic!("not a fault: {error}")).kind()
}

/// Defines a module's `EXPORTS`, and a trait that calls them as methods of a context.
macro_rules! functions {
    (trait $calls:ident; $($index:literal $name:ident($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        const EXPORTS: &[&str] = &[$(stringify!($name)),*];

        pub trait $calls {
            $(fn $name(&mut self, $($arg: $ty),*) -> Result<$result>;)*
        }

        impl $calls for Context {
            $(fn $name(&mut self, $($arg: $ty),*) -> Result<$result> {
                wasmify_runtime::__private::call(self, $index, ($($arg,)*))
            })*
        }
    };
}
#[allow(unused_imports, reason = "each test file uses a part")]
pub(crate) use functions;
