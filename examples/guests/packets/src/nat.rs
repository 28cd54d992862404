//! Gives each flow a port of one public address.

use crate::packet::Flow;
use crate::{Packet, Stage};

const PUBLIC: u32 = u32::from_be_bytes([203, 0, 113, 1]);
const FIRST_PORT: usize = 1024;
const PORTS: usize = 1 << 15;
const PROBES: usize = 64;

/// A flow's place in the table is its port.
pub struct Nat(Vec<Flow>);

impl Default for Nat {
    fn default() -> Self {
        Self(vec![Flow::default(); PORTS])
    }
}

impl Stage for Nat {
    fn pass(&mut self, packet: &mut Packet) -> bool {
        let flow = packet.flow();
        let first = flow.hash() as usize % PORTS;
        let mut places = (first..first + PROBES).map(|place| place % PORTS);
        let Some(place) = places.find(|at| self.0[*at] == flow || self.0[*at].protocol == 0) else {
            return false;
        };
        self.0[place] = flow;
        packet.set_source(PUBLIC, (FIRST_PORT + place) as u16);
        true
    }
}
