//! An object that goes to and fro between two sandboxes. Each time is that of one way.

use std::hint::black_box;

use wasmify_runtime::exchange::{Array, Child, Contents, Data, Exchange, Object, data};

use crate::timer::{Timer, Variant};

const CAPACITY: usize = 64 << 20;
/// An object's header, and its root.
const OVERHEAD: usize = 32;
/// For the size at which mapping starts to win.
const SIZES_KIB: [usize; 5] = [64, 128, 256, 512, 1024];

data! {
    struct Node {
        value: u32,
        next: Child<Node>,
    }
}

/// The variant of a back end that moves `$object`, and has its new owner read it if `$reads`.
macro_rules! moving {
    ($backend:literal, $sandbox:ident, $exchange:expr, $object:expr, $reads:expr) => {{
        let exchange: Exchange = $exchange.unwrap();
        let [mut from, mut to] = [(); 2].map(|()| $sandbox::Sandbox::new().unwrap());
        exchange.admit(&mut from, CAPACITY).and(exchange.admit(&mut to, CAPACITY)).unwrap();
        let mut handle = exchange.give($object(&exchange), &mut from).unwrap();
        Variant::new($backend, move || {
            handle = exchange.pass(&mut from, handle, &mut to).unwrap();
            assert!(!$reads || to.raw().first_read(handle, 0).unwrap() > 0);
            std::mem::swap(&mut from, &mut to);
        })
    }};
    ($exchange:expr, $object:expr, $reads:expr) => {
        vec![
            moving!("cranelift", reader_cranelift_sandbox, $exchange, $object, $reads),
            moving!("native", reader_native_sandbox, $exchange, $object, $reads),
        ]
    };
}

fn made<T: Data>(
    exchange: &Exchange,
    room: usize,
    fill: impl FnOnce(&mut Contents<T>),
) -> Object<T> {
    let mut object = exchange.create(room).unwrap();
    let fill = |contents: &mut _| {
        fill(contents);
        Ok(())
    };
    object.write(fill).map(|()| object).unwrap()
}

/// An object of `size` bytes, all of them written.
fn bytes(size: usize) -> impl Fn(&Exchange) -> Object<Array<u8>> {
    move |exchange| {
        made(exchange, size - OVERHEAD, |object: &mut Contents<Array<u8>>| {
            **object = object.new_array(size - OVERHEAD).unwrap();
            object.slice_mut(**object).unwrap().fill(1);
        })
    }
}

/// An object of 256 KiB, written all over, that holds a list.
fn list(children: u32) -> impl Fn(&Exchange) -> Object<Child<Node>> {
    move |exchange| {
        made(exchange, (256 << 10) - OVERHEAD, |object: &mut Contents<Child<Node>>| {
            object.clear();
            (0..children).for_each(|value| {
                **object = object.new_child(Node { value, next: **object }).unwrap()
            });
        })
    }
}

/// A plain copy between two buffers that are resident.
fn copying<'a>(size: usize, reads: bool) -> Variant<'a> {
    let (mut from, mut to) = (vec![1u8; size], vec![1u8; size]);
    Variant::new("unsandboxed", move || {
        black_box(&mut to).copy_from_slice(&from);
        assert!(!reads || to.iter().step_by(64).map(|byte| u32::from(*byte)).sum::<u32>() > 0);
        std::mem::swap(&mut from, &mut to);
    })
}

fn lending<'a>(size: usize) -> Variant<'a> {
    let (exchange, mut to) =
        (Exchange::new(CAPACITY).unwrap(), reader_native_sandbox::Sandbox::new().unwrap());
    let object = bytes(size)(&exchange);
    exchange.admit(&mut to, 0).unwrap();
    Variant::new("native", move || {
        exchange.lend(&object, &mut *to, |to, loan| to.raw().first_read(loan, 1)).unwrap()
    })
}

pub fn run(timer: &mut Timer) -> String {
    let named = |name, variants: Vec<_>| variants.into_iter().map(move |variant| (name, variant));
    let (large, enforced) = (16 << 20, || Exchange::new(CAPACITY));
    let mut rows = vec![("move 16 MiB", copying(large, false))];
    rows.extend(named("move 16 MiB", moving!(enforced(), bytes(large), false)));
    rows.push(("move 16 MiB and read it", copying(large, true)));
    rows.extend(named("move 16 MiB and read it", moving!(enforced(), bytes(large), true)));
    rows.push(("lend 16 MiB and read it", lending(large)));
    rows.extend(named("move 1 child", moving!(enforced(), list(1), false)));
    rows.extend(named("move 10,000 children", moving!(enforced(), list(10_000), false)));
    rows.extend(named("move 4 KiB", moving!(enforced(), bytes(4096), false)));
    let trusting = moving!(Exchange::with_mutual_trust(CAPACITY), bytes(large), false);
    rows.extend(named("move 16 MiB, with mutual trust", trusting));
    timer.interleave(1, rows);

    let mut first_win = None;
    for kib in SIZES_KIB {
        let names =
            ["copying", "mapping"].map(|way| format!("move {kib} KiB by {way} and read it"));
        let ways = names.iter().zip([usize::MAX, 0]).map(|(name, least)| {
            let exchange = Exchange::mapping_from(CAPACITY, least);
            (&**name, moving!("native", reader_native_sandbox, exchange, bytes(kib << 10), true))
        });
        timer.interleave(1, ways.collect());
        let [.., copied, mapped] = &*timer.rows else { unreachable!() };
        first_win = first_win.or(Some(kib)).filter(|_| mapped.ns < copied.ns);
    }
    match first_win {
        Some(kib) => format!("\nof the sizes tried, a copy wins below {kib} KiB\n"),
        None => "\na copy wins at all of the sizes tried\n".to_owned(),
    }
}
