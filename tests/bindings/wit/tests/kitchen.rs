//! Every kind of WIT value and resource, both ways, against wit-bindgen's own guest code.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use kitchen_sandbox::counters::{Counter, Weighted};
use kitchen_sandbox::outside::File;
use kitchen_sandbox::shapes::{Colour, Drawing, Point, Scalars, Shape, Style};
use kitchen_sandbox::{
    Borrowed, Error, ErrorKind, FaultKind, Host, Limits, Result, Sandbox, runtime_,
};

const SCALARS: Scalars = Scalars {
    flag: true,
    a: 255,
    b: i64::MIN,
    c: -128,
    d: 65535,
    e: -2.5,
    f: -300,
    g: u32::MAX,
    h: 1.25,
    i: -7,
    j: u64::MAX,
    letter: '🦀',
};

#[derive(Clone, Default)]
struct Recorder {
    lines: Vec<String>,
    /// Dropped by the next `log`.
    doomed: Arc<Mutex<Option<Counter>>>,
}

#[derive(Debug)]
struct Named(String);

impl File for Named {
    fn read(&self, max: u32) -> Result<Vec<u8>> {
        Ok(self.0.bytes().take(max as usize).collect())
    }
}

impl Host for Recorder {
    fn now(&mut self) -> Result<u64> {
        Ok(1 << 40)
    }

    fn log(&mut self, message: String) -> Result<()> {
        self.doomed.lock().unwrap().take();
        match &*message {
            "fail" => return Err(Error::host("the log is full")),
            "panic" => panic!("the log is broken"),
            _ => self.lines.push(message),
        }
        Ok(())
    }

    fn edit(&mut self, mut drawing: Drawing) -> Result<Drawing> {
        drawing.layers.reverse();
        Ok(drawing)
    }

    fn reshape(&mut self, shape: Shape) -> Result<Shape> {
        Ok(shape)
    }

    fn sixteen(&mut self, a: Scalars, b: (u8, u8, u8, u8)) -> Result<String> {
        Ok(format!("{} {b:?}", a == SCALARS))
    }

    fn many(&mut self, a: Scalars, b: Scalars) -> Result<Scalars> {
        Ok(Scalars { letter: b.letter, ..a })
    }

    fn file_new(&mut self, name: String) -> Result<Arc<dyn File>> {
        Ok(Arc::new(Named(name)))
    }

    fn file_total(&mut self, files: Vec<Borrowed<dyn File>>) -> Result<u32> {
        files.iter().map(|file| Ok(file.read(99)?.len() as u32)).sum()
    }
}

fn start() -> Sandbox {
    start_with(8 << 20)
}

fn start_with(memory: usize) -> Sandbox {
    Sandbox::builder()
        .limits(Limits::new().memory(memory))
        .host(Recorder::default())
        .start()
        .unwrap()
}

fn shapes() -> Vec<Shape> {
    use Shape::*;
    let at = At(Point { x: -1, y: 2 });
    vec![Empty, Circle(0.5), Wide(u64::MAX), Signed(-3), at, Named("größe".into()), Exact(-0.1)]
}

fn drawing() -> Drawing {
    Drawing {
        title: Some("plan".into()),
        layers: vec![vec![], vec![Shape::Named(String::new()), Shape::Signed(-1)]],
        outline: vec![Point { x: 3, y: -4 }],
        look: (Colour::Blue, Style::ITALIC | Style::NINTH, Some(None)),
        saved: Err("no disk".into()),
    }
}

#[test]
fn the_guest_sees_the_values_that_the_host_gave() -> Result<()> {
    let mut kitchen = start();
    assert_eq!(
        kitchen.describe_scalars(SCALARS)?,
        "(true, 255, -9223372036854775808, -128, 65535, -2.5, -300, 4294967295, 1.25, -7, \
         18446744073709551615, '🦀')"
    );
    for shape in shapes() {
        assert_eq!(kitchen.describe_shape(&shape)?, format!("Shape::{shape:?}"));
    }
    assert_eq!(
        kitchen.describe_drawing(&drawing())?,
        r#"(Some("plan"), [[], [Shape::Named(""), Shape::Signed(-1)]], [Point { x: 3, y: -4 }], Colour::Blue, 258, Some(None), Err("no disk"))"#
    );
    Ok(())
}

#[test]
fn results_of_every_type_come_back() -> Result<()> {
    let mut kitchen = start();
    assert_eq!(kitchen.echo_shapes(&shapes())?, shapes());
    assert_eq!(kitchen.echo_drawing(&drawing())?, drawing());
    assert_eq!(kitchen.values_next(Colour::Blue)?, Colour::Red);
    assert_eq!(kitchen.toggle(Style::BOLD | Style::F)?, Style::F | Style::NINTH);
    assert_eq!((kitchen.negate(5)?, kitchen.halve(-1.0)?), (-5, -0.5));
    assert_eq!((kitchen.upper('é')?, kitchen.not(false)?), ('É', true));
    assert_eq!(kitchen.split("a  b", None)?, ["a", "", "b"]);
    assert_eq!(kitchen.split("a, b", Some(", "))?, ["a", "b"]);
    assert_eq!(kitchen.parse("18446744073709551615")?, Ok(u64::MAX));
    assert_eq!(kitchen.parse("")?, Err("`` is no number".into()));
    assert_eq!((kitchen.check(true)?, kitchen.check(false)?), (Ok(()), Err(())));
    let other = Scalars { flag: false, j: 9, ..SCALARS };
    assert_eq!(
        kitchen.second(SCALARS, "two", other, &[1, 512])?,
        ("two".into(), other, vec![1, 512])
    );
    Ok(())
}

#[test]
fn an_owned_buffer_goes_in_and_comes_out_where_it_is() -> Result<()> {
    let mut kitchen = start();
    let buffer = kitchen.copy_in(b"abc")?;
    assert_eq!(kitchen.reverse(&buffer)?, b"cba");
    assert_eq!(kitchen.reverse(buffer.slice(1..)?)?, b"cb");
    assert_eq!(kitchen.view(&buffer)?, b"abc");

    let address = buffer.ptr();
    let reversed = kitchen.reverse_buffer(buffer)?;
    assert_eq!((reversed.ptr(), kitchen.view(&reversed)?), (address, &b"cba"[..]));
    assert!(kitchen.reverse_buffer(b"")?.is_empty());
    assert_eq!(start().reverse(reversed).unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}

#[test]
fn nothing_leaks() -> Result<()> {
    let mut kitchen = start_with(2 << 20);
    let (data, huge) = ("x".repeat(20_000), vec![0; 2 << 20]);
    for _ in 0..300 {
        assert_eq!(kitchen.reverse(&*data)?.len(), data.len());
        assert_eq!(kitchen.take_buffer(&*data, 10_000)?.unwrap().len(), 10_000);
        assert!(kitchen.take_buffer(&*data, 30_000)?.is_err());
        kitchen.reshape(&Shape::Named(data.clone()))?;
        let refused = kitchen.second(SCALARS, &data, SCALARS, &huge);
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Limit);
    }
    for _ in 0..50_000 {
        Counter::new(&mut kitchen, 0)?;
        kitchen.second(SCALARS, "", SCALARS, &[])?;
    }
    Ok(())
}

#[test]
fn resources_are_made_lent_given_and_dropped() -> Result<()> {
    let mut kitchen = start();
    let one = Counter::new(&mut kitchen, 1)?;
    assert_eq!(one.add(&mut kitchen, 4)?, 5);
    let more = Counter::several(&mut kitchen, &[10, 20])?;
    let parts = [Weighted { counter: &more[0], weight: 2 }, Weighted { counter: &one, weight: 3 }];
    assert_eq!(kitchen.sum(&parts, Some(&more[1]))?, 55);
    assert_eq!(kitchen.alive()?, 3);

    let merged = Counter::merge(&mut kitchen, more, "")?;
    assert_eq!((merged.add(&mut kitchen, 0)?, kitchen.alive()?), (30, 2));
    drop(one);
    assert_eq!(kitchen.alive()?, 1);

    // A call that cannot be made still consumes what it was given.
    let refused = Counter::merge(&mut kitchen, vec![merged], &"x".repeat(9 << 20));
    assert_eq!((refused.unwrap_err().kind(), kitchen.alive()?), (ErrorKind::Limit, 0));
    Ok(())
}

#[test]
fn a_resource_works_only_in_its_own_instance() -> Result<()> {
    let (mut kitchen, mut other) = (start(), start());
    let counter = Counter::new(&mut kitchen, 1)?;
    assert_eq!(counter.add(&mut other, 1).unwrap_err().kind(), ErrorKind::Invalid);
    kitchen.reset()?;
    assert_eq!(counter.add(&mut kitchen, 1).unwrap_err().kind(), ErrorKind::Invalid);
    drop(counter);
    assert_eq!(kitchen.alive()?, 0);
    Ok(())
}

#[test]
fn a_destructor_waits_for_the_end_of_the_running_call() -> Result<()> {
    let mut kitchen = start();
    let counter = Counter::new(&mut kitchen, 1)?;
    *kitchen.host::<Recorder>().unwrap().doomed.lock().unwrap() = Some(counter);
    assert_eq!((kitchen.say("hello")?, kitchen.alive()?), (1, 0));
    Ok(())
}

#[test]
fn imports_get_and_return_every_type() -> Result<()> {
    let mut kitchen = start();
    assert_eq!(kitchen.reset_()?, (1 << 40) + 1);
    let mut edited = kitchen.edit(&drawing())?;
    assert_ne!(edited, drawing());
    edited.layers.reverse();
    assert_eq!(edited, drawing());
    for shape in shapes() {
        assert_eq!(kitchen.reshape(&shape)?, shape);
    }
    assert_eq!(kitchen.sixteen(SCALARS)?, "true (1, 2, 3, 4)");
    let other = Scalars { letter: 'x', ..SCALARS };
    assert_eq!(kitchen.many(SCALARS, Scalars { a: 0, ..other })?, other);
    Ok(())
}

#[test]
fn the_guest_uses_the_hosts_resources() -> Result<()> {
    let mut kitchen = start();
    let lent: Arc<dyn File> = Arc::new(Named("lent".into()));
    let (file, start, total) = kitchen.open("opened", &lent)?;
    assert_eq!((&*start, total), (&b"len"[..], 10));
    assert_eq!((&*file as &dyn Any).downcast_ref::<Named>().unwrap().0, "opened");
    kitchen.close(file.clone())?;
    assert_eq!([&lent, &file].map(Arc::strong_count), [1, 1]);
    Ok(())
}

#[test]
fn each_instance_has_a_clone_of_the_host() -> Result<()> {
    assert_eq!(Sandbox::new().unwrap_err().kind(), ErrorKind::Setup);
    let host = Recorder { lines: vec!["first".into()], ..Recorder::default() };
    let mut kitchen = Sandbox::builder().host(host).start()?;
    kitchen.say("second")?;
    assert_eq!(kitchen.host::<Recorder>().unwrap().lines, ["first", "second"]);
    kitchen.reset()?;
    assert_eq!(kitchen.host::<Recorder>().unwrap().lines, ["first"]);
    Ok(())
}

#[test]
fn handles_to_one_slot_each_bring_their_own_host() -> Result<()> {
    let host = |line: &str| Recorder { lines: vec![line.into()], ..Recorder::default() };
    let shared = Sandbox::builder().host(host("shared")).pool(1)?;
    let own = shared.with_host(host("own"));
    for (pool, first) in [(&shared, "shared"), (&own, "own"), (&shared, "shared"), (&own, "own")] {
        let mut kitchen = pool.get()?;
        kitchen.say("second")?;
        assert_eq!(kitchen.host::<Recorder>().unwrap().lines, [first, "second"]);
    }
    Ok(())
}

#[test]
fn failures_on_either_side_end_the_instance() -> Result<()> {
    let mut kitchen = start();
    let fault = |kitchen: &mut Sandbox| {
        let kind = kitchen.alive().unwrap_err().fault().unwrap().kind();
        kitchen.reset().unwrap();
        kind
    };
    assert_eq!(kitchen.say("fail").unwrap_err().to_string(), "the log is full");
    assert_eq!(fault(&mut kitchen), FaultKind::Callback);
    let panic = catch_unwind(AssertUnwindSafe(|| kitchen.say("panic"))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"the log is broken"));
    assert_eq!(fault(&mut kitchen), FaultKind::Callback);
    assert!(kitchen.crash().unwrap_err().to_string().contains("the stove is on fire"));
    assert_eq!(fault(&mut kitchen), FaultKind::Panic);
    assert!(kitchen.hoard().is_err());
    assert_eq!(fault(&mut kitchen), FaultKind::MemoryLimit);
    assert_eq!(kitchen.alive()?, 0);
    Ok(())
}

#[test]
fn awkward_names_reach_the_right_functions() -> Result<()> {
    let mut kitchen = start();
    assert_eq!(kitchen.type_("you")?.text, "Hello, you");
    let vec = runtime_::Vec_ { match_: 100, from_to: runtime_::Error::Type };
    assert_eq!(kitchen.view_(2, 3, vec)?, runtime_::Vec_ { match_: 123, ..vec });
    assert_eq!(kitchen.runtime_next()?, runtime_::Error::Result);
    Ok(())
}

#[test]
fn the_record_has_the_functions_and_the_imports() {
    let record = include_str!("../sandboxes/kitchen/wasmify.json");
    let record: serde_json::Value = serde_json::from_str(record).unwrap();
    let field = |list: &str, name: &str, field: &str| {
        let mut entries = record[list].as_array().unwrap().iter();
        entries.find(|entry| entry["name"] == name).unwrap()[field].clone()
    };
    let add = "test:kitchen/counters#[method]counter.add";
    assert_eq!(field("functions", add, "method"), "Counter::add");
    assert_eq!(field("imports", "log", "description"), "call the host's `Host::log`");
}
