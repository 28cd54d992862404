//! Gives each flow a port of one public address.

use std::collections::HashMap;

use crate::packet::Flow;
use crate::{Packet, Stage};

const PUBLIC: u32 = u32::from_be_bytes([203, 0, 113, 1]);
const FIRST_PORT: usize = 1024;

#[derive(Default)]
pub struct Nat(HashMap<Flow, u16>);

impl Stage for Nat {
    #[inline]
    fn pass(&mut self, packet: &mut Packet) -> bool {
        let flow = packet.flow();
        let known = self.0.get(&flow).copied();
        let Some(source_port) = known.or_else(|| self.open(flow)) else { return false };
        packet.redirect(flow, Flow { source: PUBLIC, source_port, ..flow });
        true
    }
}

impl Nat {
    /// `None` when all ports are taken.
    fn open(&mut self, flow: Flow) -> Option<u16> {
        let port = u16::try_from(FIRST_PORT + self.0.len()).ok()?;
        self.0.insert(flow, port);
        Some(port)
    }
}
