//! Each line that ends in a comment is refused, with advice that has the comment's text.

use std::path::Path;
use std::{env, fs};

use wasmify_runtime::{sandbox, sandboxed};

struct Entry;

impl Entry {
    fn exists(&self) -> bool {
        true
    }
}

fn helper(path: &Path) -> bool {
    path.exists() // without(files)
}

#[sandbox]
pub fn everything(path: &Path) -> bool {
    let _ = fs::read(path); // without(files)
    let _ = env::var("SYSTEM_SETTING");
    let _ = env::var_os("HOME"); // env("HOME")
    let _ = env::args(); // without(environment)
    let _ = env::consts::OS; // without(platform)
    let _ = std::net::TcpStream::connect("127.0.0.1:1"); // without(network)
    let _ = std::process::Command::new("true").status(); // without(processes)
    std::thread::scope(|_| ()); // without(threads)
    Entry.exists() && helper(path)
}

#[sandbox(name = "content")]
pub fn content(path: &Path) -> bool {
    fs::metadata(path).is_ok()
}

pub fn block(name: &str) -> bool {
    let _ = env::var(name);
    sandboxed!(name = "bare", |name: &str| -> bool {
        env::var(name).is_ok() // env("NAME")
    })
}
