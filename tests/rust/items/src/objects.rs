//! Streams, trait objects, stored closures and serde's values, which all stay on the host.

use std::fmt;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wasmify_runtime::{Fault, sandbox};

#[sandbox(name = "objects")]
pub fn shout(from: impl BufRead, to: &mut dyn Write) -> io::Result<usize> {
    let mut lines = 0;
    for line in from.lines() {
        writeln!(to, "{}", line?.to_uppercase())?;
        lines += 1;
    }
    to.flush().map(|()| lines)
}

#[sandbox(name = "objects")]
pub fn first_line<R: BufRead + ?Sized>(from: &mut R) -> io::Result<String> {
    let mut line = String::new();
    from.read_line(&mut line).map(|_| line)
}

#[sandbox(name = "objects")]
pub fn trailer<R: Read + Seek>(mut from: R) -> io::Result<(u64, [u8; 2])> {
    let (at, mut bytes) = (from.seek(SeekFrom::End(-2))?, [0; 2]);
    from.read_exact(&mut bytes).map(|()| (at, bytes))
}

#[sandbox(name = "objects")]
pub fn describe(value: &dyn fmt::Debug, to: &mut impl fmt::Write) -> fmt::Result {
    write!(to, "<{value:#?}>")
}

#[sandbox(name = "objects")]
pub mod frames {
    use super::*;

    pub struct Framer<W: Write> {
        to: io::BufWriter<W>,
    }

    impl<W: Write> Framer<W> {
        pub fn new(to: W) -> Self {
            Self { to: io::BufWriter::new(to) }
        }

        pub fn frame(&mut self, text: &str) -> io::Result<()> {
            write!(self.to, "[{text}]")
        }

        pub fn finish(self) -> io::Result<W> {
            self.to.into_inner().map_err(io::IntoInnerError::into_error)
        }
    }

    pub struct Header<R> {
        from: R,
    }

    pub struct Body<R> {
        from: R,
        step: usize,
    }

    impl<R> Header<R> {
        pub fn new(from: R) -> Self {
            Self { from }
        }
    }

    impl<R: Read> Header<R> {
        pub fn body(mut self) -> io::Result<Body<R>> {
            let mut step = [0];
            self.from.read_exact(&mut step)?;
            Ok(Body { from: self.from, step: step[0].into() })
        }
    }

    impl<R: Read> Iterator for Body<R> {
        type Item = Vec<u8>;

        fn next(&mut self) -> Option<Vec<u8>> {
            let mut frame = vec![0; self.step];
            self.from.read_exact(&mut frame).ok().map(|()| frame)
        }
    }
}

pub trait Source {
    fn name(&self) -> &str;
    fn fill(&mut self, into: &mut [u16], notes: &mut Vec<String>) -> Result<usize, String>;

    fn weight(&self) -> u32 {
        1
    }
}

#[sandbox(name = "objects")]
pub fn drain(source: &mut dyn Source) -> Result<String, String> {
    let (mut values, mut notes) = ([0; 3], vec!["start".to_owned()]);
    let len = source.fill(&mut values, &mut notes)?;
    Ok(format!("{} {:?} {notes:?} {}", source.name(), &values[..len], source.weight()))
}

#[sandbox(name = "objects")]
pub mod events {
    #[derive(Default)]
    pub struct Bus {
        listeners: Vec<Box<dyn FnMut(&str) -> usize>>,
    }

    impl Bus {
        pub fn listen(&mut self, listener: impl FnMut(&str) -> usize + Send + 'static) {
            self.listeners.push(Box::new(listener));
        }

        pub fn listen_here(&mut self, listener: Box<dyn FnMut(&str) -> usize>) {
            self.listeners.push(listener);
        }

        pub fn send(&mut self, event: &str) -> usize {
            self.listeners.iter_mut().map(|listener| listener(event)).sum()
        }
    }

    pub struct Filter<F> {
        keeps: F,
    }

    impl<F: Fn(u8) -> bool> Filter<F> {
        pub fn new(keeps: F) -> Self {
            Self { keeps }
        }

        pub fn apply(&self, bytes: &[u8]) -> Vec<u8> {
            bytes.iter().copied().filter(|it| (self.keeps)(*it)).collect()
        }
    }
}

#[sandbox(name = "local")]
pub mod local {
    use super::*;

    pub struct Later(Box<dyn Fn() -> u8>);

    pub fn later(call: impl Fn() -> u8 + 'static) -> Later {
        Later(Box::new(call))
    }

    pub fn now(later: &Later) -> Result<u8, Fault> {
        Ok(later.0())
    }
}

#[sandbox(name = "objects")]
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

#[sandbox(transient = true)]
pub fn load<T: DeserializeOwned>(from: impl Read) -> Result<T, String> {
    serde_json::from_reader(from).map_err(|error| error.to_string())
}

#[sandbox(name = "objects")]
pub fn print<T: Serialize + ?Sized>(value: &T) -> Result<String, String> {
    serde_json::to_string_pretty(value).map_err(|error| error.to_string())
}
