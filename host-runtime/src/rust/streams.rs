//! Answers the methods of the standard library's traits.
//!
//! The user's code never sees the guest's memory: other calls may change that while the code runs.

use std::fmt;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use super::protocol::method;
use super::{Callback, Flags, formatted, no_method};
use crate::Result;

impl Callback<'_> {
    /// Reads the address and the length of a buffer of the guest's, and checks them.
    fn buffer(&mut self) -> Result<(u64, usize)> {
        self.read_with(Default::default(), |from| {
            let (address, len): (u32, u32) = from.get::<(), _>()?;
            from.check_bounds(address.into(), len as usize)
        })
    }

    /// Runs code that gives bytes for the guest's buffer, and replies with their number.
    fn supply(&mut self, code: impl FnOnce(usize) -> io::Result<Vec<u8>>) -> Result<()> {
        let (address, room) = self.buffer()?;
        let bytes = self.run(|| code(room))?;
        if let Ok(bytes) = &bytes {
            self.cx.view_at_mut(address, bytes.len())?.copy_from_slice(bytes);
        }
        self.write::<(), _>(&bytes.map(|it| it.len()))
    }

    /// `Read`.
    pub fn serve_read(&mut self, stream: &mut (impl Read + ?Sized)) -> Result<()> {
        self.supply(|room| {
            let mut bytes = vec![0; room];
            let len = stream.read(&mut bytes)?;
            bytes.truncate(len);
            Ok(bytes)
        })
    }

    /// `BufRead`. The guest has a copy of the start of the stream's buffer.
    pub fn serve_buffered(
        &mut self,
        method: u32,
        stream: &mut (impl BufRead + ?Sized),
    ) -> Result<()> {
        if method == method::FILL {
            return self.supply(|room| stream.fill_buf().map(|it| it[..room.min(it.len())].into()));
        }
        let len: usize = self.owned()?;
        self.run(|| {
            // A stream may panic if more is consumed than it has.
            let available = stream.fill_buf().map_or(0, <[u8]>::len);
            stream.consume(len.min(available));
        })
    }

    /// `io::Write`.
    pub fn serve_write(&mut self, method: u32, stream: &mut (impl Write + ?Sized)) -> Result<()> {
        if method == method::FLUSH {
            return self.answer::<(), _>(|| stream.flush());
        }
        let (address, len) = self.buffer()?;
        let bytes = self.cx.view_at(address, len)?.to_vec();
        self.answer::<(), _>(|| stream.write(&bytes))
    }

    /// `Seek`.
    pub fn serve_seek(&mut self, stream: &mut (impl Seek + ?Sized)) -> Result<()> {
        let to = self.owned()?;
        self.answer::<(), _>(|| match to {
            // Unlike a seek, this keeps what a stream has buffered.
            SeekFrom::Current(0) => stream.stream_position(),
            to => stream.seek(to),
        })
    }

    /// `fmt::Write`.
    pub fn serve_text(&mut self, stream: &mut (impl fmt::Write + ?Sized)) -> Result<()> {
        let text: String = self.owned()?;
        self.answer::<(), _>(|| stream.write_str(&text))
    }

    /// `Debug` or `Display`.
    pub fn serve_format(
        &mut self,
        format: impl Fn(&mut fmt::Formatter<'_>) -> fmt::Result,
    ) -> Result<()> {
        let flags: Flags = self.owned()?;
        // Formatting panics at a greater precision or width.
        if flags.1.unwrap_or(0).max(flags.2) > u16::MAX.into() {
            return Err(no_method());
        }
        self.answer::<(), _>(|| formatted(flags, format))
    }
}
