//! The program of `cranelift/`, as a child process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

pub struct Cranelift(Child);

impl Cranelift {
    pub fn start() -> Self {
        let this = std::env::current_exe().unwrap();
        let mut command = Command::new(this.with_file_name("wasmify-bench-libraries-cranelift"));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Self(child.expect("run this through scripts/bench"))
    }

    /// The child times itself, so the pipes do not count.
    pub fn turn(&mut self, job: usize) -> f64 {
        writeln!(self.0.stdin.as_mut().unwrap(), "{job}").unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().parse().expect("the program for Cranelift has failed")
    }

    pub fn finish(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}
