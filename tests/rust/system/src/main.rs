//! This program prints the same with its sandboxes and without them.

#[cfg(feature = "absent")]
mod absent;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::thread;

use rayon::prelude::*;

fn say(words: &str, between: impl Fn()) {
    print!("{words}, ");
    between();
    println!("and {:>4}", words.len());
    eprintln!("{words} as an error");
    print!("no line end, ");
}

fn platform() -> (bool, bool, &'static str) {
    #[cfg(target_os = "linux")]
    const NAME: &str = "Linux";
    #[cfg(not(target_os = "linux"))]
    const NAME: &str = "another";
    (cfg!(unix), cfg!(windows), NAME)
}

fn sum(count: u64) -> u64 {
    (0..count).into_par_iter().map(|it| it * it).sum()
}

fn setting() -> Option<String> {
    std::env::var("SYSTEM_SETTING").ok()
}

fn has_cache() -> bool {
    Path::new("/no/such/cache").exists()
}

/// Outside Unix, bstr replaces the bytes that are not UTF-8.
fn bytes_of(path: &Path) -> Vec<u8> {
    <Vec<u8> as bstr::ByteVec>::from_path_lossy(path).into_owned()
}

fn main() {
    print!("Before, ");
    say("inside", || print!("a closure, "));
    println!("after. {:?} {}", platform(), has_cache());
    println!("{:?}", bytes_of(Path::new(OsStr::from_bytes(b"caf\xe9"))));
    for value in ["one", "", "a longer one"] {
        println!("{:?}", setting());
        unsafe { std::env::set_var("SYSTEM_SETTING", value) };
    }
    println!("{:?} {} {}", setting(), sum(1000), thread::spawn(|| sum(2000)).join().unwrap());

    // One thread waits for the sandbox with the output locked, while another prints inside.
    let (entered, inside) = std::sync::mpsc::channel();
    let other = thread::spawn(move || slowly(|| entered.send(()).unwrap()));
    inside.recv().unwrap();
    let locked = std::io::stdout().lock();
    sum(1);
    drop(locked);
    other.join().unwrap();
}

fn slowly(entered: impl Fn()) {
    entered();
    thread::sleep(std::time::Duration::from_millis(100));
    println!("beside a locked output");
}
