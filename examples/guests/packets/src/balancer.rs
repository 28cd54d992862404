//! Spreads flows over back ends with Maglev hashing (Eisenbud and others, NSDI 2016).

use crate::packet::Flow;
use crate::{Packet, Stage};

/// A prime, so that every stride visits every entry.
const ENTRIES: usize = 65_537;
const BACKENDS: usize = 16;
const FIRST_BACKEND: u32 = u32::from_be_bytes([10, 9, 0, 1]);

pub struct Balancer(Vec<u8>);

impl Default for Balancer {
    /// The back ends take turns to claim the next free entry in an order of their own.
    fn default() -> Self {
        let mix =
            |backend: usize, seed: u64| ((backend as u64 + 1).wrapping_mul(seed) >> 40) as usize;
        let mut orders: [_; BACKENDS] = std::array::from_fn(|backend| {
            let stride = mix(backend, 0xc2b2_ae3d_27d4_eb4f) % (ENTRIES - 1) + 1;
            (mix(backend, 0x9e37_79b9_7f4a_7c15) % ENTRIES, stride)
        });
        let mut table = vec![u8::MAX; ENTRIES];
        for backend in (0..BACKENDS).cycle().take(ENTRIES) {
            let (entry, stride) = &mut orders[backend];
            while table[*entry] != u8::MAX {
                *entry = (*entry + *stride) % ENTRIES;
            }
            table[*entry] = backend as u8;
        }
        Self(table)
    }
}

impl Stage for Balancer {
    #[inline]
    fn pass(&mut self, packet: &mut Packet) -> bool {
        let flow = packet.flow();
        let destination = FIRST_BACKEND + u32::from(self.0[flow.digest() as usize % ENTRIES]);
        packet.redirect(flow, Flow { destination, ..flow });
        true
    }
}
