//! Made-up traffic: 1,000 flows, of which one in ten is to a port that the firewall refuses.

use crate::packet::{TCP, UDP, fold};

const SERVICES: [(u8, u16); 10] = [
    (TCP, 443),
    (TCP, 443),
    (TCP, 443),
    (TCP, 443),
    (TCP, 80),
    (TCP, 80),
    (UDP, 443),
    (UDP, 443),
    (UDP, 53),
    (TCP, 23),
];

/// The same for each `number`. It has this many words of IP options.
pub fn frame(number: u32, options: u8) -> Vec<u8> {
    let flow = (number.wrapping_mul(0x9e37_79b9) >> 8) % 1000;
    let (protocol, port) = SERVICES[flow as usize % SERVICES.len()];
    let addresses = [10, 0, (flow >> 8) as u8, flow as u8, 198, 51, 100, 20 + (flow % 7) as u8];

    let mut transport = [(30_000 + flow as u16).to_be_bytes(), port.to_be_bytes()].concat();
    transport.resize(if protocol == TCP { 20 } else { 8 }, 0);
    transport.extend(format!("payload {number:010}, and some more").bytes());
    let len = (transport.len() as u16).to_be_bytes();
    let (at, field, value) = if protocol == TCP { (16, 12, [0x50, 0x10]) } else { (6, 4, len) };
    transport[field..][..2].copy_from_slice(&value);
    let sum = checksum(&[&addresses[..], &[0, protocol], &len, &transport].concat());
    transport[at..][..2].copy_from_slice(&sum);

    let total = (20 + 4 * u16::from(options) + transport.len() as u16).to_be_bytes();
    let mut ip = vec![0x45 + options, 0, total[0], total[1], 0, 0, 0x40, 0, 64, protocol, 0, 0];
    ip.extend(addresses.into_iter().chain([1; 4].repeat(options.into())));
    let sum = checksum(&ip);
    ip[10..12].copy_from_slice(&sum);
    [&[2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 8, 0][..], &ip, &transport].concat()
}

/// The Internet checksum, which is zero over bytes that hold their own.
pub fn checksum(bytes: &[u8]) -> [u8; 2] {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(pair.get(1).copied().unwrap_or(0));
    (!fold(fold(bytes.chunks(2).map(word).sum())) as u16).to_be_bytes()
}
