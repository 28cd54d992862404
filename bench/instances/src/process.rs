//! A process for each request, at its cheapest: a fork of a small parent, with no `exec`.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

pub const FLAG: &str = "--fork-for-each-byte";

/// The small parent. It ends when its input does.
pub struct Forker(Child);

impl Forker {
    pub fn start() -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        Self(command.arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub fn touch(&mut self, pages: u8) {
        self.0.stdin.as_mut().unwrap().write_all(&[pages]).unwrap();
        self.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }
}

pub fn serve() -> io::Result<()> {
    let (mut area, mut pages) = (vec![0u8; 256 * 4096], [0]);
    while io::stdin().read(&mut pages)? == 1 {
        let mut status = -1;
        // SAFETY: this process has one thread, and the child only writes to its own memory.
        unsafe {
            match libc::fork() {
                0 => {
                    area.chunks_mut(4096).take(pages[0].into()).for_each(|page| page[0] = 1);
                    std::hint::black_box(&area);
                    libc::_exit(0);
                }
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        assert_eq!(status, 0);
        io::stdout().write_all(&pages)?;
        io::stdout().flush()?;
    }
    Ok(())
}
