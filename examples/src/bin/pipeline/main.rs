//! Runs a capture through four sandboxes: TTL, NAT, a firewall and a load balancer.
//!
//!     pipeline --sample > in.pcap        10,000 packets, one of which crashes the NAT
//!     pipeline < in.pcap > out.pcap
//!     pipeline --trusting < in.pcap > out.pcap      faster, but the stages can reach every batch

#![forbid(unsafe_code)]

mod stages;

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use packets::{Batch, Packet, traffic};
use pcap_file::pcap::{PcapPacket, PcapReader, PcapWriter};
use stages::Stages;
use stages_sandbox::runtime::exchange::{Exchange, Object};

const BATCH: usize = 32;
const CAPACITY: usize = 4 << 20;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let mut output = BufWriter::new(io::stdout().lock());
    match std::env::args().nth(1).as_deref() {
        Some("--sample") => sample(&mut output)?,
        Some("--trusting") => forward(&Exchange::with_mutual_trust(CAPACITY)?, &mut output)?,
        None => forward(&Exchange::new(CAPACITY)?, &mut output)?,
        _ => return Err("usage: pipeline [--sample | --trusting] < in.pcap > out.pcap".into()),
    }
    Ok(output.flush()?)
}

fn sample(output: impl Write) -> Outcome {
    let mut output = PcapWriter::new(output)?;
    for number in 0..10_000 {
        let frame = traffic::frame(number, if number == 5000 { 10 } else { 0 });
        let time = Duration::from_micros(number.into());
        output.write_packet(&PcapPacket::new(time, frame.len() as u32, &frame))?;
    }
    Ok(())
}

fn forward(exchange: &Exchange, output: impl Write) -> Outcome {
    let mut input = PcapReader::new(io::stdin().lock())?;
    let mut output = PcapWriter::with_header(output, input.header())?;
    let mut stages = Stages::new(exchange.clone())?;
    let (mut forwarded, mut lost) = (0, 0);
    loop {
        let frames = std::iter::from_fn(|| Some(input.next_packet()?.map(|it| it.into_owned())));
        let frames = frames.take(BATCH).collect::<Result<Vec<_>, _>>()?;
        if frames.is_empty() {
            eprintln!("{forwarded} packets forwarded, and {lost} lost in crashes");
            return Ok(());
        }
        let Some(batch) = stages.process(pack(exchange, &frames)?)? else {
            lost += frames.len();
            continue;
        };
        for (data, frame) in unpack(&batch, frames.len())?.into_iter().zip(frames) {
            let Some(data) = data else { continue };
            output.write_packet(&PcapPacket { data: data.into(), ..frame })?;
            forwarded += 1;
        }
    }
}

fn pack(exchange: &Exchange, frames: &[PcapPacket]) -> Outcome<Object<Batch>> {
    let room = frames.iter().map(|frame| size_of::<Packet>() + frame.data.len()).sum();
    let mut batch: Object<Batch> = exchange.create(room)?;
    batch.write(|batch| {
        batch.packets = batch.new_array(frames.len())?;
        for (index, frame) in frames.iter().enumerate() {
            let (mut packet, rest) = Packet::split(&frame.data);
            packet.rest = batch.new_array(rest.len())?;
            batch.slice_mut(packet.rest)?.copy_from_slice(rest);
            batch.slice_mut(batch.packets)?[index] = packet;
        }
        Ok(())
    })?;
    Ok(batch)
}

/// Each packet's bytes, unless it has been dropped. No length in the batch is believed.
fn unpack(batch: &Object<Batch>, count: usize) -> Outcome<Vec<Option<Vec<u8>>>> {
    Ok(batch.read(|batch| {
        let join = |packet: &Packet| {
            let head = packet.head.get(..packet.head_len.into()).filter(|_| packet.dropped == 0)?;
            Some([head, batch.slice(packet.rest).ok()?].concat())
        };
        Ok(batch.slice(batch.packets).unwrap_or_default().iter().take(count).map(join).collect())
    })?)
}
