//! Four network functions, and the batch of packets that they share with their host.

#![forbid(unsafe_code)]

mod balancer;
mod firewall;
mod nat;
mod packet;
pub mod traffic;

pub use balancer::Balancer;
pub use firewall::Firewall;
pub use nat::Nat;
pub use packet::{Batch, HEAD, Packet};

/// One network function.
pub trait Stage: Default {
    /// Changes a packet that has not been dropped, and says whether it goes on.
    fn pass(&mut self, packet: &mut Packet) -> bool;

    fn process(&mut self, packets: &mut [Packet]) {
        for packet in packets.iter_mut().filter(|packet| packet.dropped == 0) {
            packet.dropped = (!self.pass(packet)).into();
        }
    }
}

/// Drops all but TCP and UDP over IPv4, and counts a hop.
#[derive(Default)]
pub struct Ttl;

impl Stage for Ttl {
    #[inline]
    fn pass(&mut self, packet: &mut Packet) -> bool {
        packet.is_tcp_or_udp() && packet.count_hop()
    }
}
