//! An Ethernet frame, split as a network card splits it: the headers in one cache line, and the rest.

use wasmify_exchange::{Array, data};

/// Ethernet, IPv4 with no options, and TCP up to its checksum.
pub const HEAD: usize = 52;

const IP: usize = 14;
const TTL: usize = IP + 8;
const PROTOCOL: usize = IP + 9;
const IP_CHECKSUM: usize = IP + 10;
const SOURCE: usize = IP + 12;
const DESTINATION: usize = IP + 16;
pub(crate) const TCP: u8 = 6;
pub(crate) const UDP: u8 = 17;

data! {
    pub struct Packet {
        pub head: [u8; HEAD],
        /// How much of `head` is used.
        pub head_len: u16,
        pub dropped: u16,
        pub rest: Array<u8>,
    }

    pub struct Batch {
        pub packets: Array<Packet>,
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Flow {
    pub source: u32,
    pub destination: u32,
    pub source_port: u16,
    pub destination_port: u16,
    pub protocol: u8,
}

impl Flow {
    /// FNV-1a, over each field as a whole.
    pub fn hash(&self) -> u32 {
        let ports = u32::from(self.source_port) << 16 | u32::from(self.destination_port);
        let step = |hash: u32, word: u32| ((hash ^ word).wrapping_mul(0x0100_0193)).rotate_left(13);
        [self.source, self.destination, ports, self.protocol.into()]
            .into_iter()
            .fold(0x811c_9dc5, step)
    }
}

impl Packet {
    /// A packet with the start of `frame`, and the bytes that belong in its `rest`.
    pub fn split(frame: &[u8]) -> (Self, &[u8]) {
        let ((start, rest), mut head) = (frame.split_at(frame.len().min(HEAD)), [0; HEAD]);
        head[..start.len()].copy_from_slice(start);
        (Self { head, head_len: start.len() as u16, dropped: 0, rest: Array::default() }, rest)
    }

    pub(crate) fn is_tcp_or_udp(&self) -> bool {
        self.word(12) == 0x0800 && matches!(self.head[PROTOCOL], TCP | UDP)
    }

    pub(crate) fn count_hop(&mut self) -> bool {
        let old = self.word(TTL);
        if old < 0x200 {
            return false;
        }
        self.set_word(TTL, old - 0x100);
        self.mend(IP_CHECKSUM, old.into(), (old - 0x100).into());
        true
    }

    pub(crate) fn flow(&self) -> Flow {
        Flow {
            source: self.address(SOURCE),
            destination: self.address(DESTINATION),
            source_port: self.word(self.transport()),
            destination_port: self.word(self.transport() + 2),
            protocol: self.head[PROTOCOL],
        }
    }

    pub(crate) fn set_source(&mut self, address: u32, port: u16) {
        self.set_address(SOURCE, address);
        let old = self.word(self.transport());
        self.set_word(self.transport(), port);
        self.mend_transport(old.into(), port.into());
    }

    pub(crate) fn set_destination(&mut self, address: u32) {
        self.set_address(DESTINATION, address);
    }

    /// This is the bug that the example shows: IP options push the transport's header out of `head`.
    fn transport(&self) -> usize {
        IP + 4 * usize::from(self.head[IP] & 0xf)
    }

    fn set_address(&mut self, at: usize, address: u32) {
        let old = self.address(at);
        self.head[at..at + 4].copy_from_slice(&address.to_be_bytes());
        self.mend(IP_CHECKSUM, old, address);
        self.mend_transport(old, address);
    }

    fn mend_transport(&mut self, old: u32, new: u32) {
        match (self.head[PROTOCOL], self.transport()) {
            (TCP, at) => self.mend(at + 16, old, new),
            // UDP's checksum is optional.
            (_, at) if self.word(at + 6) != 0 => self.mend(at + 6, old, new),
            _ => {}
        }
    }

    /// Updates a checksum for a changed value, as in RFC 1624.
    fn mend(&mut self, at: usize, old: u32, new: u32) {
        let fold = |sum: u32| (sum >> 16) + (sum & 0xffff);
        let sum = u32::from(!self.word(at)) + fold(!old) + fold(new);
        self.set_word(at, !fold(fold(sum)) as u16);
    }

    fn address(&self, at: usize) -> u32 {
        u32::from(self.word(at)) << 16 | u32::from(self.word(at + 2))
    }

    fn word(&self, at: usize) -> u16 {
        u16::from_be_bytes([self.head[at], self.head[at + 1]])
    }

    fn set_word(&mut self, at: usize, value: u16) {
        self.head[at..at + 2].copy_from_slice(&value.to_be_bytes());
    }
}
