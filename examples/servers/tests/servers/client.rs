//! A server's process, and as much of HTTP/1.1 as it takes to load it. The benchmarks use it too.

#![allow(dead_code, reason = "tests and benchmarks each use a part")]

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, IoSlice, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// It is killed when this is dropped.
pub struct Server {
    pub process: Child,
    address: String,
}

pub struct Connection(BufReader<TcpStream>);

impl Server {
    pub fn start(program: impl AsRef<OsStr>, args: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(["--listen", "127.0.0.1:0"]).args(args);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let (_, address) = line.trim().split_once("http://").expect("the server has not started");
        Self { process, address: address.to_owned() }
    }

    pub fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Connection(BufReader::new(stream))
    }

    pub fn post(&self, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        self.connect().post(path, body)
    }

    pub fn get(&self, path: &str) -> String {
        let mut connection = self.connect();
        connection.send("GET", path, b"");
        let (status, body) = connection.receive();
        assert_eq!(status, 200);
        String::from_utf8(body).unwrap()
    }

    /// The sum of the metrics whose names start like this.
    pub fn metric(&self, name: &str) -> u64 {
        let metrics = self.get("/metrics");
        let lines = metrics.lines().filter(|line| line.starts_with(name));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum()
    }

    pub fn await_metric(&self, name: &str, value: u64) {
        let start = Instant::now();
        while self.metric(name) != value {
            assert!(start.elapsed() < Duration::from_secs(20), "{name} has not become {value}");
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// The path of one of its files in `/proc`.
    pub fn proc(&self, file: &str) -> String {
        format!("/proc/{}/{file}", self.process.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Connection {
    pub fn post(&mut self, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        self.send("POST", path, body);
        self.receive()
    }

    /// A server that refuses may close early, which [`receive`](Self::receive) then shows.
    pub fn send(&mut self, method: &str, path: &str, body: &[u8]) {
        let len = body.len();
        let head =
            format!("{method} {path} HTTP/1.1\r\nhost: test\r\ncontent-length: {len}\r\n\r\n");
        let mut parts = &mut [IoSlice::new(head.as_bytes()), IoSlice::new(body)][..];
        while let Ok(count @ 1..) = self.0.get_mut().write_vectored(parts) {
            IoSlice::advance_slices(&mut parts, count);
            if parts.is_empty() {
                break;
            }
        }
    }

    pub fn receive(&mut self) -> (u16, Vec<u8>) {
        let mut head =
            self.0.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = head.next().expect("the server has hung up")[9..12].parse().unwrap();
        let lengths =
            head.filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok());
        let mut body = vec![0; lengths.sum()];
        self.0.read_exact(&mut body).unwrap();
        (status, body)
    }
}
