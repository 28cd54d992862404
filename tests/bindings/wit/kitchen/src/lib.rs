use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use exports::test::kitchen::counters::{self, CounterBorrow, GuestCounter, Weighted};
use exports::test::kitchen::{relay, runtime, values};
use test::kitchen::outside::{self, File};
use test::shared::shapes::{Colour, Drawing, Scalars, Shape, Style};

wit_bindgen::generate!({ world: "kitchen", generate_all });

struct Kitchen;
export!(Kitchen);

impl Guest for Kitchen {
    fn type_(name: String) -> Greeting {
        Greeting { text: format!("Hello, {name}") }
    }

    fn reset() -> u64 {
        now() + 1
    }

    fn crash() {
        panic!("the stove is on fire");
    }
}

impl values::Guest for Kitchen {
    fn describe_scalars(s: Scalars) -> String {
        format!("{:?}", (s.flag, s.a, s.b, s.c, s.d, s.e, s.f, s.g, s.h, s.i, s.j, s.letter))
    }

    fn describe_shape(shape: Shape) -> String {
        format!("{shape:?}")
    }

    fn describe_drawing(Drawing { title, layers, outline, look, saved }: Drawing) -> String {
        format!("{:?}", (title, layers, outline, look.0, look.1.bits(), look.2, saved))
    }

    fn second(_: Scalars, name: String, b: Scalars, data: Vec<u16>) -> (String, Scalars, Vec<u16>) {
        (name, b, data)
    }

    fn echo_shapes(shapes: Vec<Shape>) -> Vec<Shape> {
        shapes
    }

    fn echo_drawing(drawing: Drawing) -> Drawing {
        drawing
    }

    fn next(colour: Colour) -> Colour {
        [Colour::Green, Colour::Blue, Colour::Red][colour as usize]
    }

    fn toggle(style: Style) -> Style {
        style ^ (Style::BOLD | Style::NINTH)
    }

    fn negate(a: i8) -> i8 {
        -a
    }

    fn halve(a: f64) -> f64 {
        a / 2.0
    }

    fn upper(a: char) -> char {
        a.to_uppercase().next().unwrap()
    }

    fn not(a: bool) -> bool {
        !a
    }

    fn split(text: String, at: Option<String>) -> Vec<String> {
        text.split(at.as_deref().unwrap_or(" ")).map(str::to_owned).collect()
    }

    fn parse(text: String) -> Result<u64, String> {
        text.parse().map_err(|_| format!("`{text}` is no number"))
    }

    fn check(good: bool) -> Result<(), ()> {
        good.then_some(()).ok_or(())
    }

    fn reverse(mut data: Vec<u8>) -> Vec<u8> {
        data.reverse();
        data
    }

    fn take(data: Vec<u8>, count: u32) -> Result<Vec<u8>, String> {
        data.get(..count as usize).map(<[u8]>::to_vec).ok_or_else(|| "short".repeat(1000))
    }
}

static ALIVE: AtomicU32 = AtomicU32::new(0);

struct Counter(Cell<u32>);

impl Drop for Counter {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
    }
}

impl GuestCounter for Counter {
    fn new(start: u32) -> Self {
        ALIVE.fetch_add(1, Relaxed);
        Self(Cell::new(start))
    }

    fn add(&self, amount: u32) -> u32 {
        self.0.update(|count| count + amount);
        self.0.get()
    }

    fn several(starts: Vec<u32>) -> Vec<counters::Counter> {
        starts.into_iter().map(|start| counters::Counter::new(Self::new(start))).collect()
    }

    fn merge(parts: Vec<counters::Counter>, _: String) -> counters::Counter {
        counters::Counter::new(Self::new(parts.iter().map(|part| part.get::<Self>().add(0)).sum()))
    }
}

impl counters::Guest for Kitchen {
    type Counter = Counter;

    fn sum(parts: Vec<Weighted<'_>>, extra: Option<CounterBorrow<'_>>) -> u32 {
        let count = |counter: &CounterBorrow<'_>| counter.get::<Counter>().0.get();
        let weighted = parts.iter().map(|part| count(&part.counter) * part.weight);
        weighted.chain(extra.as_ref().map(count)).sum()
    }

    fn alive() -> u32 {
        ALIVE.load(Relaxed)
    }

    fn hoard() {
        for _ in 0..1_000_000 {
            std::mem::forget(counters::Counter::new(Counter::new(0)));
        }
    }
}

impl relay::Guest for Kitchen {
    fn say(message: String) -> u32 {
        outside::log(&message);
        outside::reshape(&Shape::Named(message));
        ALIVE.load(Relaxed)
    }

    fn edit(drawing: Drawing) -> Drawing {
        outside::edit(&drawing)
    }

    fn reshape(shape: Shape) -> Shape {
        outside::reshape(&shape)
    }

    fn sixteen(a: Scalars) -> String {
        outside::sixteen(a, (1, 2, 3, 4))
    }

    fn many(a: Scalars, b: Scalars) -> Scalars {
        outside::many(a, b)
    }

    fn open(name: String, lent: &File) -> (File, Vec<u8>, u32) {
        let file = File::new(&name);
        let total = File::total(&[&file, lent]);
        (file, lent.read(3), total)
    }

    fn close(_: File) {}
}

impl runtime::Guest for Kitchen {
    fn view(cx: u8, lowerer: u8, vec: runtime::Vec) -> runtime::Vec {
        runtime::Vec { match_: vec.match_ + 10 * cx + lowerer, ..vec }
    }

    fn next() -> runtime::Error {
        runtime::Error::Result
    }
}
