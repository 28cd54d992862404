//! The bugs without a sandbox.

#![allow(unsafe_code)]

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{HEAP_OVERRUN, SECRET, STACK_OVERRUN};

const PATIENCE: Duration = Duration::from_secs(2);
/// No core file, and at most 256 MiB of memory.
const CONFINED: &str = r#"ulimit -c 0; ulimit -v 262144; exec "$0" "$1""#;

/// What becomes of a process that runs `bug`.
pub fn in_a_child(bug: &str) -> io::Result<String> {
    let mut command = Command::new("sh");
    command.args(["-c", CONFINED]).arg(std::env::current_exe()?).arg(bug);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > PATIENCE {
            child.kill()?;
            child.wait()?;
            return Ok("the process hung".to_owned());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let output = child.wait_with_output()?;
    Ok(match output.status.success() {
        true => String::from_utf8_lossy(&output.stdout).into_owned(),
        false => format!("the process died, {}", output.status),
    })
}

pub fn be_the_child(bug: &str) {
    let mut secret = Box::new(SECRET);
    // SAFETY: there is none. That is what this shows.
    unsafe {
        match bug {
            "heap overflow" => buggy_sys::heap_overflow(HEAP_OVERRUN),
            "use after free" => buggy_sys::use_after_free(),
            "wild write" => buggy_sys::wild_write(secret.as_mut_ptr() as u64),
            "stack smash" => buggy_sys::stack_smash(STACK_OVERRUN),
            "endless loop" => buggy_sys::endless_loop(),
            _ => buggy_sys::endless_allocation(),
        }
    }
    print!("the Rust program's secret now reads {:?}", String::from_utf8_lossy(&*secret));
}
