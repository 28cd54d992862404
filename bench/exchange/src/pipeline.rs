//! The example's four network functions, called directly and in four sandboxes. For each batch the
//! host fills in the headers, runs the stages, and counts the packets that are left.

use packets::{Balancer, Batch, Firewall, Nat, Packet, Stage, Ttl, traffic};
use wasmify_runtime::exchange::{Exchange, Object};

use crate::timer::{Timer, Variant};

const PACKETS: u32 = 4096;
const CAPACITY: usize = 1 << 20;

/// Sums what leaves the pipeline, so that the variants can be compared.
fn digest(packets: &[Packet]) -> u32 {
    packets.iter().map(|packet| u32::from(packet.head[25]) << packet.dropped).sum()
}

fn direct(size: usize) -> impl FnMut(&[Packet]) -> u32 {
    let (mut nat, mut firewall, mut balancer) =
        (Nat::default(), Firewall::default(), Balancer::default());
    let mut batch = vec![Packet::split(&[]).0; size];
    move |input| {
        batch.copy_from_slice(input);
        Ttl.process(&mut batch);
        nat.process(&mut batch);
        firewall.process(&mut batch);
        balancer.process(&mut batch);
        digest(&batch)
    }
}

macro_rules! sandboxed {
    ($sandbox:ident, $exchange:expr, $size:expr) => {{
        let exchange: Exchange = $exchange.unwrap();
        let [mut ttl, mut nat, mut firewall, mut balancer] = [(); 4].map(|()| {
            let mut stage = $sandbox::Sandbox::new().unwrap();
            exchange.admit(&mut stage, CAPACITY).map(|()| stage).unwrap()
        });
        let mut batch: Object<Batch> = exchange.create($size * size_of::<Packet>()).unwrap();
        let packets = batch.write(|batch| Ok(batch.new_array($size)?)).unwrap();
        let mut idle = Some(batch);
        let mut run = move |input: &[Packet]| {
            let mut batch = idle.take().unwrap();
            batch.write(|batch| {
                batch.packets = packets;
                batch.slice_mut(packets)?.copy_from_slice(input);
                Ok(())
            })?;
            let handle = exchange.give(batch, &mut ttl)?;
            let handle = ttl.ttl(handle)?;
            let handle = exchange.pass(&mut ttl, handle, &mut nat)?;
            let handle = nat.nat(handle)?;
            let handle = exchange.pass(&mut nat, handle, &mut firewall)?;
            let handle = firewall.firewall(handle)?;
            let handle = exchange.pass(&mut firewall, handle, &mut balancer)?;
            let handle = balancer.balance(handle)?;
            let batch = idle.insert(exchange.take(&mut balancer, handle)?);
            batch.read(|batch| Ok(digest(batch.slice(packets)?)))
        };
        move |input: &[Packet]| run(input).unwrap()
    }};
}

pub fn run(timer: &mut Timer) -> String {
    let input: Vec<_> =
        (0..PACKETS).map(|number| Packet::split(&traffic::frame(number, 0)).0).collect();
    let mut summary =
        "\n| throughput of the pipeline | cranelift | native |\n|---|---|---|\n".to_owned();
    for size in [32, 256] {
        let expected = input.chunks(size).map(direct(size)).sum::<u32>();
        macro_rules! variant {
            ($name:literal, $work:expr) => {{
                let (mut work, input) = ($work, &input);
                Variant::new($name, move || {
                    assert_eq!(input.chunks(size).map(&mut work).sum::<u32>(), expected)
                })
            }};
        }
        let names = ["with mutual trust", "enforced"]
            .map(|mode| format!("a packet in batches of {size}, {mode}"));
        let modes = [Exchange::with_mutual_trust, Exchange::new];
        let rows = names.iter().zip(modes).flat_map(|(name, exchange)| {
            let variants = [
                variant!("unsandboxed", direct(size)),
                variant!(
                    "cranelift",
                    sandboxed!(stages_cranelift_sandbox, exchange(CAPACITY), size)
                ),
                variant!("native", sandboxed!(stages_native_sandbox, exchange(CAPACITY), size)),
            ];
            variants.map(|variant| (&**name, variant))
        });
        timer.interleave(PACKETS, rows.collect());
        for [direct, cranelift, native] in timer.rows[timer.rows.len() - 6..].as_chunks().0 {
            let [cranelift, native] = [cranelift, native].map(|row| 100.0 * direct.ns / row.ns);
            summary += &format!(
                "| {} | {cranelift:.0}% | {native:.0}% |\n",
                direct.name.replace("a packet in ", "")
            );
        }
    }
    let mut empty = sandboxed!(stages_native_sandbox, Exchange::with_mutual_trust(CAPACITY), 0);
    let empty = Variant::new("native", move || empty(&[]));
    timer.compare("an empty batch, with mutual trust", 1, vec![empty]);
    summary
}
