//! Reads values of many types out of guest memory that holds any bytes. The fuzz target `lift` and a
//! seeded test both run this.

pub mod objects;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use wasmify_runtime::__private::canonical::{self as abi, Export, Type};
use wasmify_runtime::__private::rust::{self, Domain, Lock, Settings};
use wasmify_runtime::__private::{Module, builder};
use wasmify_runtime::{Buffer, Context, Limits, Pool, Ptr, Result, Unaligned};

use crate::guest;

const MEMORY: usize = 1 << 20;
/// Where the bytes go.
pub const AREA: u64 = guest::address(16);

/// `echo` replies with the bytes that it is given.
const ITEMS: &str = r#"
    (func (export "wasmify:rust#inbox") (result i64) (call $address (i32.const 32768)))
    (func (export "same") (param i64) (result i64) (local.get 0))
    (func (export "echo") (param $message i64) (param i64 i32) (result i64) (local $block i64)
        (local.set $block (i64.load32_u offset=4 (call $offset (local.get $message))))
        (i64.or (i64.shl (i64.load32_u (call $offset (local.get $message))) (i64.const 32))
                (select (i64.add (local.get $message) (i64.const 8))
                        (local.get $block)
                        (i64.eqz (local.get $block)))))"#;
const EXPORTS: &[&str] = &["wasmify:rust#inbox", "", "", "", "", "", "", "same", "echo"];

pub type Reader = fn(&[u8]) -> Result<()>;

static MODULE: LazyLock<&Module> =
    LazyLock::new(|| guest::module("", ITEMS, EXPORTS, guest::ALLOCATE));

/// The first byte chooses the type. Says whether there was a value.
pub fn lift(input: &[u8]) -> bool {
    let [choice, bytes @ ..] = input else { return false };
    let bytes = &bytes[..bytes.len().min(8000)];
    match usize::from(*choice) % (READERS.len() + objects::CALLS.len()) {
        choice if choice < READERS.len() => READERS[choice](bytes).is_ok(),
        choice => objects::CALLS[choice - READERS.len()](bytes).is_ok(),
    }
}

pub const READERS: &[Reader] = &[
    world::<String>,
    world::<Vec<String>>,
    world::<Vec<Vec<Vec<u16>>>>,
    world::<Option<(bool, char, f64)>>,
    world::<Result<Vec<Option<u64>>, (u8, String)>>,
    world::<Vec<(i8, Option<Vec<bool>>)>>,
    world::<(Buffer<u32>, Buffer<u8>)>,
    views,
    |bytes| message::<Vec<String>>(bytes),
    |bytes| message::<(&str, &[u32], Cow<str>)>(bytes),
    |bytes| message::<BTreeMap<char, Option<Box<[i16]>>>>(bytes),
    |bytes| message::<Result<HashSet<usize>, std::io::Error>>(bytes),
    |bytes| message::<(Duration, PathBuf, [bool; 2], std::ops::Range<u8>)>(bytes),
    |bytes| message::<Vec<&(Vec<&str>, Option<&u8>)>>(bytes),
];

/// Printing touches all of a value, and a string that is not UTF-8 would show.
fn examine(value: impl Debug) {
    str::from_utf8(format!("{value:?}").as_bytes()).unwrap();
}

fn with_memory(bytes: &[u8], read: impl FnOnce(&mut Context) -> Result<()>) -> Result<()> {
    static POOL: LazyLock<Pool<Context>> =
        LazyLock::new(|| builder(*MODULE).limits(Limits::new().memory(MEMORY)).pool(4).unwrap());
    let mut sandbox = POOL.get().unwrap();
    sandbox.view_mut(Ptr::from_bits(AREA).span(bytes.len())).unwrap().copy_from_slice(bytes);
    read(&mut sandbox)
}

/// A result of a hand-written interface.
fn world<T: abi::Lift + Debug>(bytes: &[u8]) -> Result<()> {
    let export = Export { index: 7, post_return: None, params: u64::LAYOUT };
    with_memory(bytes, |cx| abi::call::<T>(cx, export, |to| to.put(&AREA)).map(examine))
}

/// C's pointers, and what they point to.
fn views(bytes: &[u8]) -> Result<()> {
    with_memory(bytes, |cx| {
        let [one, two, one_len, two_len]: [u64; 4] = cx.get(Ptr::from_bits(AREA))?;
        let span = |at, len| Ptr::<u16>::from_bits(at).span(len as usize);
        examine(cx.view_str(Ptr::from_bits(one)));
        examine(cx.copy_out(Ptr::<Unaligned<char>>::from_bits(two).span(two_len as usize)));
        examine(
            cx.get(Ptr::<[Ptr<bool>; 2]>::from_bits(two))
                .and_then(|it| cx.get(it[1].at(one_len as usize))),
        );
        let [first, second] = cx.views_mut([span(one, one_len), span(two, two_len)])?;
        assert_eq!((one | two | one_len | two_len) >> 32, 0, "an upper half is ignored");
        first.fill(1);
        second.fill(2);
        assert!(first.len() == one_len as usize && first.iter().all(|it| *it == 1), "they overlap");
        Ok(())
    })
}

pub fn domain(module: &'static Module, transient: bool) -> &'static Domain {
    let settings = Settings {
        name: "",
        transient,
        memory_mib: Some(1),
        deadline_ms: None,
        env: &[],
        callees: &[],
        parallel: &[],
        deserializes: true,
    };
    Box::leak(Box::new(Domain::new(settings, module, Box::leak(Box::new(Lock::new())), &[])))
}

/// A result of sandboxed Rust.
fn message<'a, T: rust::Lift<'a, ()> + Debug>(bytes: &'a [u8]) -> Result<()> {
    static DOMAIN: LazyLock<&Domain> = LazyLock::new(|| domain(*MODULE, true));
    let mut call = DOMAIN.call(8).unwrap();
    call.lend::<(), [u8]>(bytes).unwrap();
    call.run(8).unwrap().get::<(), T>().map(examine)
}
