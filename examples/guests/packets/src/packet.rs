//! An Ethernet frame, split as a network card splits it: the headers in one cache line, and the rest.

use std::hash::{Hash, Hasher};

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Flow {
    pub source: u32,
    pub destination: u32,
    pub source_port: u16,
    pub destination_port: u16,
    pub protocol: u8,
}

impl Hash for Flow {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let words = [self.source, self.destination, self.ports(), self.protocol.into()];
        hasher.write(words.map(u32::to_ne_bytes).as_flattened());
    }
}

impl Flow {
    #[inline]
    fn ports(&self) -> u32 {
        u32::from(self.source_port) << 16 | u32::from(self.destination_port)
    }

    /// The same on every machine, as a balancer needs: FNV-1a over whole fields.
    #[inline]
    pub fn digest(&self) -> u32 {
        let step = |hash: u32, word: u32| ((hash ^ word).wrapping_mul(0x0100_0193)).rotate_left(13);
        [self.source, self.destination, self.ports(), self.protocol.into()]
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

    #[inline]
    pub(crate) fn is_tcp_or_udp(&self) -> bool {
        self.word(12) == 0x0800 && matches!(self.head[PROTOCOL], TCP | UDP)
    }

    #[inline]
    pub(crate) fn count_hop(&mut self) -> bool {
        let old = self.word(TTL);
        if old < 0x200 {
            return false;
        }
        self.set_word(TTL, old - 0x100);
        self.mend(IP_CHECKSUM, change(old.into(), (old - 0x100).into()));
        true
    }

    #[inline]
    pub(crate) fn flow(&self) -> Flow {
        let ports = self.long(self.transport());
        Flow {
            source: self.long(SOURCE),
            destination: self.long(DESTINATION),
            source_port: (ports >> 16) as u16,
            destination_port: ports as u16,
            protocol: self.head[PROTOCOL],
        }
    }

    /// Replaces the addresses and the ports of its flow `old`.
    #[inline(always)]
    pub(crate) fn redirect(&mut self, old: Flow, new: Flow) {
        let addresses = change(old.source, new.source) + change(old.destination, new.destination);
        let at = self.transport();
        let checksum = at + if old.protocol == TCP { 16 } else { 6 };
        // UDP's checksum is optional.
        if old.protocol == TCP || self.word(checksum) != 0 {
            self.mend(checksum, addresses + change(old.ports(), new.ports()));
        }
        self.mend(IP_CHECKSUM, addresses);
        for (at, value) in [(SOURCE, new.source), (DESTINATION, new.destination), (at, new.ports())]
        {
            self.head[at..][..4].copy_from_slice(&value.to_be_bytes());
        }
    }

    /// This is the bug that the example shows: IP options push the transport's header out of `head`.
    #[inline]
    fn transport(&self) -> usize {
        IP + 4 * usize::from(self.head[IP] & 0xf)
    }

    #[inline]
    fn mend(&mut self, checksum: usize, change: u32) {
        self.set_word(checksum, !fold(fold(u32::from(!self.word(checksum)) + change)) as u16);
    }

    #[inline]
    fn long(&self, at: usize) -> u32 {
        u32::from_be_bytes(self.head[at..][..4].try_into().expect("four bytes"))
    }

    #[inline]
    fn word(&self, at: usize) -> u16 {
        u16::from_be_bytes(self.head[at..][..2].try_into().expect("two bytes"))
    }

    #[inline]
    fn set_word(&mut self, at: usize, value: u16) {
        self.head[at..][..2].copy_from_slice(&value.to_be_bytes());
    }
}

/// What a changed value adds to a checksum, as in RFC 1624.
#[inline]
fn change(old: u32, new: u32) -> u32 {
    fold(!old) + fold(new)
}

#[inline]
pub(crate) fn fold(sum: u32) -> u32 {
    (sum >> 16) + (sum & 0xffff)
}
