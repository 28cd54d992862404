//! An access list. The first rule that matches decides, and without one a packet is dropped.

use std::ops::RangeInclusive;

use crate::packet::{TCP, UDP};
use crate::{Packet, Stage};

struct Rule {
    network: u32,
    mask: u32,
    protocol: u8,
    ports: RangeInclusive<u16>,
    allow: bool,
}

pub struct Firewall(Vec<Rule>);

impl Default for Firewall {
    fn default() -> Self {
        let rule = |(network, bits, protocol, ports, allow): (_, u32, _, _, _)| Rule {
            network: u32::from_be_bytes(network),
            mask: u32::MAX.unbounded_shl(32 - bits),
            protocol,
            ports,
            allow,
        };
        let rules = [
            ([192, 0, 2, 0], 24, TCP, 0..=65535, false),
            ([192, 0, 2, 0], 24, UDP, 0..=65535, false),
            ([0, 0, 0, 0], 0, TCP, 23..=23, false),
            ([198, 51, 100, 0], 28, TCP, 22..=22, true),
            ([0, 0, 0, 0], 0, UDP, 53..=53, true),
            ([0, 0, 0, 0], 0, TCP, 80..=80, true),
            ([0, 0, 0, 0], 0, TCP, 443..=443, true),
            ([0, 0, 0, 0], 0, UDP, 443..=443, true),
        ];
        Self(rules.map(rule).into())
    }
}

impl Stage for Firewall {
    #[inline]
    fn pass(&mut self, packet: &mut Packet) -> bool {
        let flow = packet.flow();
        let matches = |rule: &&Rule| {
            flow.destination & rule.mask == rule.network
                && flow.protocol == rule.protocol
                && rule.ports.contains(&flow.destination_port)
        };
        self.0.iter().find(matches).is_some_and(|rule| rule.allow)
    }
}
