//! A guest that calls the host's streams, trait objects and visitors in any way that a script says.
//!
//! A script is a row of steps, which the call and all the pulls that are nested in it take in turn. A
//! step has an action, a method, the length of a message, and that message.
//!
//! | Action | What it does |
//! |---|---|
//! | 0, 1 | Calls the lent object, with the method counted from 0 or from `READ`. |
//! | 2, 3 | Calls the builder, or the visitor or the seed whose turn it is. |
//! | 4 | Returns from the call or from the pull, with the message. |
//! | 5 | Goes on at the step whose offset is the method, as often as there is fuel. |

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::LazyLock;

use serde::Deserialize;
use wasmify_runtime::__private::Module;
use wasmify_runtime::__private::rust::protocol::{BUILDER, method};
use wasmify_runtime::__private::rust::serde::Builder;
use wasmify_runtime::__private::rust::{Call, Domain, Keeper, no_method, object};
use wasmify_runtime::Result;

use super::{Reader, domain, examine};
use crate::guest;

const IMPORTS: &str =
    r#"(import "wasmify:guest/objects" "ask" (func $ask (param i64 i32 i64 i64) (result i64)))"#;

/// The call's message has the lent object's target, and then the script in a block of its own.
const ITEMS: &str = r#"
    (global $target (mut i64) (i64.const 0))
    (global $start (mut i32) (i32.const 0))
    (global $next (mut i32) (i32.const 0))
    (global $end (mut i32) (i32.const 0))
    (global $fuel (mut i32) (i32.const 0))
    (func (export "wasmify:rust#inbox") (result i64) (call $address (i32.const 0)))
    (func (export "play") (param $message i64) (param i64 i32) (result i64)
        (global.set $target (i64.load (call $offset (local.get $message))))
        (global.set $start (call $offset32 (i32.load offset=12 (call $offset (local.get $message)))))
        (global.set $next (global.get $start))
        (global.set $end (i32.add (global.get $start) (i32.load offset=8 (call $offset (local.get $message)))))
        (global.set $fuel (i32.const 20000))
        (call $steps (i64.const 0) (i64.const 0) (i32.const 0)))
    (func $steps (export "wasmify:rust#turn") (param i64 i64 i32) (result i64)
        (local $action i32) (local $method i32) (local $len i64) (local $message i64)
        (loop $step
            (if (i32.ge_u (global.get $next) (global.get $end)) (then (return (call $address (i32.const 0)))))
            (local.set $action (i32.rem_u (i32.load8_u (global.get $next)) (i32.const 6)))
            (local.set $method (i32.load8_u offset=1 (global.get $next)))
            (local.set $len (i64.load8_u offset=2 (global.get $next)))
            (local.set $message (call $address (i32.add (global.get $next) (i32.const 3))))
            (global.set $next (i32.add (global.get $next) (i32.add (i32.wrap_i64 (local.get $len)) (i32.const 3))))
            (if (i32.eq (local.get $action) (i32.const 4))
                (then (return (i64.or (i64.shl (local.get $len) (i64.const 32)) (local.get $message)))))
            (if (i32.eq (local.get $action) (i32.const 5)) (then
                (global.set $fuel (i32.sub (global.get $fuel) (i32.const 1)))
                (if (i32.gt_s (global.get $fuel) (i32.const 0))
                    (then (global.set $next (i32.add (global.get $start) (local.get $method)))))
                (br $step)))
            (drop (call $ask
                (select (global.get $target) (i64.extend_i32_u (i32.sub (i32.const 0x100) (local.get $action)))
                        (i32.lt_u (local.get $action) (i32.const 2)))
                (i32.add (local.get $method) (i32.shl (i32.eq (local.get $action) (i32.const 1)) (i32.const 16)))
                (local.get $message) (local.get $len)))
            (br $step))
        unreachable)"#;
const EXPORTS: &[&str] = &["wasmify:rust#inbox", "", "", "", "", "", "wasmify:rust#turn", "play"];
const PLAY: u32 = 7;

pub const CALLS: &[Reader] = &[
    |script| stream(script).map(examine),
    trait_object,
    |script| deserialized::<Node>(script).map(examine),
    |script| deserialized::<Vec<(&str, Option<char>)>>(script).map(examine),
];

#[derive(Debug, Deserialize, PartialEq)]
pub enum Node {
    Leaf,
    Number(i16),
    Pair(String, Box<Node>),
    Branch { children: Vec<Node>, notes: BTreeMap<String, f32> },
}

fn start(script: &[u8]) -> Call<'_> {
    static MODULE: LazyLock<&Module> =
        LazyLock::new(|| guest::module(IMPORTS, ITEMS, EXPORTS, guest::ALLOCATE));
    static DOMAIN: LazyLock<&Domain> = LazyLock::new(|| domain(*MODULE, true));
    let mut call = DOMAIN.call(PLAY).unwrap();
    call.lend_object(0).unwrap();
    call.lend::<(), [u8]>(script).unwrap();
    call
}

/// Gives the stream as the guest has left it.
pub fn stream(script: &[u8]) -> Result<Cursor<[u8; 16]>> {
    let (mut call, mut stream) = (start(script), Cursor::new(*b"sixteen bytes..."));
    let methods = object(|method, back| match method {
        method::READ => back.serve_read(&mut stream),
        method::FILL | method::CONSUME => back.serve_buffered(method, &mut stream),
        method::WRITE | method::FLUSH => back.serve_write(method, &mut stream),
        method::SEEK => back.serve_seek(&mut stream),
        method::WRITE_STR => back.serve_text(&mut String::new()),
        method::DEBUG => back.serve_format(|f| std::fmt::Debug::fmt(&0.5, f)),
        method::SERIALIZE => back.serve_serialize(&[Some("text")]),
        _ => Err(no_method()),
    });
    call.run_with(PLAY, &[(0, &methods)])?;
    Ok(stream)
}

fn trait_object(script: &[u8]) -> Result<()> {
    let methods = object(|method, back| {
        let arena = Keeper::default();
        match method {
            0 => examine(back.arguments::<(), (&str, &[u16], Option<&char>)>(&arena)?),
            1 => examine(back.arguments::<(), (Vec<String>, std::io::SeekFrom)>(&arena)?),
            _ => return Err(no_method()),
        }
        back.answer::<(), _>(|| "an answer")
    });
    start(script).run_with(PLAY, &[(0, &methods)]).map(drop)
}

pub fn deserialized<'a, T: Deserialize<'a>>(script: &'a [u8]) -> Result<T> {
    let mut call = start(script);
    let builder = Builder::<T>::new(&mut call, None);
    let methods = object(|method, back| builder.serve_type(method, back));
    let position = call.run_with(PLAY, &[(BUILDER, &methods)])?.get::<(), u32>()?;
    builder.take(position)
}
