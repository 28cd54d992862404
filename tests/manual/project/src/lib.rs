//! Each function gives one example the names that it takes for granted.

#![allow(unused_variables)]

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use bytes::Bytes;
use squash_sandbox::{Buffer, Grants, Ptr, Sandbox, raw};

type Outcome = Result<(), Box<dyn std::error::Error>>;

pub fn callbacks(sandbox: &mut Sandbox, parser: Ptr<raw::parser>, items: Ptr<i32>) -> Outcome {
    let len = 3;
    // MANUAL docs/api.md rust 1
    Ok(())
}

pub fn png(file: Vec<u8>) -> Outcome {
    // MANUAL docs/compatibility.md rust 1
    Ok(())
}

pub fn exchange([mut decoder, mut encoder]: [Sandbox; 2], mut socket: TcpStream) -> Outcome {
    use squash_sandbox as decoder_sandbox;
    let file = vec![0u8];
    // MANUAL docs/exchange.md rust 1
    Ok(())
}

#[allow(unused_mut)]
pub fn grants(upload: &str, result: &str) -> Outcome {
    // MANUAL docs/grants.md rust 1
    Ok(())
}

pub fn settings() {
    // MANUAL docs/patch.md rust 1
}

pub fn pool(body: Vec<u8>, mut socket: TcpStream) -> Outcome {
    // MANUAL docs/pools.md rust 1
    Ok(())
}

pub fn snapshot(words: Vec<u8>, body: Vec<u8>) -> Outcome {
    use zstd_sandbox::Sandbox;
    // MANUAL docs/pools.md rust 2
    Ok(())
}

pub async fn task(pool: zstd_sandbox::Pool, body: Bytes) -> Outcome {
    // MANUAL docs/pools.md rust 3
    Ok(())
}

pub fn recipe(sandbox: &mut Sandbox, [input, output]: [Buffer; 2], bytes: Vec<u8>) -> Outcome {
    let (level, max) = (3, 1 << 20);
    // MANUAL docs/recipes.md rust 1
    Ok(())
}

pub fn vault(mut file: File, request: *const u8) -> Outcome {
    unsafe extern "C" {
        fn vendor_parse(request: *const u8);
        fn vendor_sign(key: *const u8);
        fn vendor_rotate(key: *mut u8);
    }
    // MANUAL docs/vault.md rust 1
    Ok(())
}

pub fn lists(images: &mut notes_sandbox::Sandbox, file: File, mut socket: TcpStream) -> Outcome {
    // MANUAL docs/wit.md rust 2
    Ok(())
}
