//! A binary-only library reads out of bounds, at an offset that an attacker chooses. That leaks a key
//! from the heap, and cannot leak one from a vault.
//!
//!     vault            tries both, each in a child process

use std::error::Error;
use std::process::Command;

use libloading::Library;
use zstd_sandbox::runtime::vault::{Vault, lock_down};

type Key = [u8; 16];
const KEY: &Key = b"swordfish-4711!!";

/// The library's answer to a request for the "page" at this address.
fn attack(library: &Library, target: usize) -> Result<String, Box<dyn Error>> {
    let mut page = Key::default();
    // SAFETY: these are the functions' types. The read is the library's bug.
    unsafe {
        let pages = library.get::<extern "C" fn() -> usize>(b"status_pages")?();
        let read = library.get::<extern "C" fn(usize, *mut u8, usize)>(b"status_page")?;
        read(target.wrapping_sub(pages), page.as_mut_ptr(), page.len());
    }
    Ok(String::from_utf8_lossy(&page).into_owned())
}

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: the library has no constructors.
    let library = unsafe { Library::new(env!("STATUS_LIBRARY")) }?;
    match std::env::args().nth(1).as_deref() {
        Some("heap") => {
            let key = Box::new(*KEY);
            print!("{}", attack(&library, key.as_ptr().expose_provenance())?);
        }
        Some("vault") => {
            let mut key = Vault::new(Key::default())?;
            key.get_mut().copy_from_slice(KEY);
            if let Err(why) = lock_down() {
                eprintln!("foreign code could open the vault with a system call: {why}");
            }
            let target = key.get().as_ptr().expose_provenance();
            print!("{}", key.private(|| attack(&library, target))?);
        }
        _ => {
            for place in ["heap", "vault"] {
                let child = Command::new(std::env::current_exe()?).arg(place).output()?;
                match child.status.success() {
                    true => {
                        println!("{place}: the attacker gets {}", String::from_utf8(child.stdout)?)
                    }
                    false => println!("{place}: the read is stopped, by {}", child.status),
                }
            }
        }
    }
    Ok(())
}
