use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::rc::Rc;
use std::sync::mpsc;
use std::{panic, thread};

use items::borrows::{self, Line, optional};
use items::objects::events::{Bus, Filter};
use items::objects::frames::{Framer, Header};
use items::objects::{self, Source, local};
use serde::{Deserialize, Serialize};

#[test]
fn streams_cross_and_keep_their_position() {
    let (text, mut out) = ("a line\n".repeat(30_000), Vec::new());
    assert_eq!(objects::shout(text.as_bytes(), &mut out).unwrap(), 30_000);
    assert_eq!(out, text.to_uppercase().as_bytes());

    let mut from = &b"one\ntwo\nthree"[..];
    assert_eq!(objects::first_line(&mut from).unwrap(), "one\n");
    assert_eq!(from, b"two\nthree");
    assert_eq!(objects::trailer(Cursor::new(b"hello")).unwrap(), (3, *b"lo"));

    let mut text = String::new();
    objects::describe(&Some(1), &mut text).unwrap();
    assert_eq!(text, format!("<{:#?}>", Some(1)));
}

#[test]
fn a_streams_error_and_its_panic_reach_the_caller() {
    let error = objects::shout(&b"too long"[..], &mut &mut [0u8; 3][..]).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::WriteZero);

    struct Panics;
    impl Read for Panics {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic::panic_any(7u8)
        }
    }
    let payload = panic::catch_unwind(|| Header::new(Panics).body().is_ok()).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7u8));
}

#[test]
fn a_handle_keeps_its_stream() {
    let mut out = Vec::new();
    Framer::new(&mut out).frame("dropped").unwrap();
    assert_eq!(out, b"[dropped]");

    let mut framer = Framer::new(out);
    framer.frame("returned").unwrap();
    assert_eq!(framer.finish().unwrap(), b"[dropped][returned]");

    let (mut first, second) = (&b"\x02aabbcc"[..], Header::new(&b"\x03xxxyyy"[..]));
    let mut body = Header::new(&mut first).body().unwrap();
    assert_eq!(body.next().unwrap(), b"aa");
    assert_eq!(second.body().unwrap().collect::<Vec<_>>(), [b"xxx", b"yyy"]);
    assert_eq!(body.next().unwrap(), b"bb");
    assert_eq!(first, b"cc");
}

#[test]
fn a_trait_object_is_called_on_the_host() {
    struct Own(String);
    impl Source for Own {
        fn name(&self) -> &str {
            &self.0
        }

        fn fill(&mut self, into: &mut [u16], notes: &mut Vec<String>) -> Result<usize, String> {
            into[..2].copy_from_slice(&[4, 5]);
            notes.push(std::mem::replace(&mut self.0, "used".into()));
            Ok(2)
        }

        fn weight(&self) -> u32 {
            items::width()
        }
    }
    let report = objects::drain(&mut Own("new".into())).unwrap();
    assert_eq!(report, r#"used [4, 5] ["start", "new"] 64"#);
}

#[test]
fn a_stored_closure_lasts_as_long_as_its_holder() {
    let (mut bus, (sender, events), shared) = (Bus::default(), mpsc::channel(), Rc::new(10));
    bus.listen(move |event| sender.send(event.to_owned()).map_or(0, |()| 1));
    let copy = shared.clone();
    bus.listen_here(Box::new(move |_| *copy));
    assert_eq!([bus.send("a"), bus.send("b")], [11, 11]);
    assert_eq!(events.try_iter().collect::<Vec<_>>(), ["a", "b"]);
    drop(bus);
    assert_eq!(events.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    assert_eq!(Rc::strong_count(&shared), 1);

    let least = [3];
    assert_eq!(Filter::new(|byte| byte >= least[0]).apply(&[1, 3, 5]), [3, 5]);
}

#[test]
fn a_stored_closure_that_is_not_send_stays_on_its_thread() {
    let value = Rc::new(4);
    let later = local::later(move || *value);
    assert_eq!(local::now(&later).unwrap(), 4);
    let fault = thread::spawn(move || local::now(&later)).join().unwrap().unwrap_err();
    assert!(fault.message().contains("not `Send`"), "{fault}");
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
struct Config<'a> {
    name: &'a str,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    limit: Option<u128>,
    shapes: Vec<Shape>,
    #[serde(default)]
    more: BTreeMap<u8, (char, f32, ())>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
enum Shape {
    Dot,
    Circle(i64),
    Line(u8, u8),
    Named { label: String },
}

#[test]
fn serde_gives_what_it_gives_without_a_sandbox() {
    let whole = r#"{"name": "a", "limit": 340282366920938463463374607431768211455, "more": {"1": ["é", 0.5, null]},
        "shapes": ["Dot", {"Circle": -1}, {"Line": [1, 2]}, {"Named": {"label": "x\n"}}]}"#;
    for text in [
        whole,
        r#"{"name": "a", "shapes": []}"#,
        r#"{"name": "a"}"#,
        r#"{"name": "a\n", "shapes": []}"#,
        r#"{"name": null}"#,
        r#"{"name": 1e300}"#,
        r#"{"name": "a", "name": "b"}"#,
        r#"{"other": 1}"#,
        r#"{"shapes": ["Square"]}"#,
        r#"{"shapes": [{"Line": [1]}]}"#,
        r#"{"shapes": [{"Line": [1, 256]}]}"#,
        r#"{"shapes": [{"Circle": 1}, "#,
    ] {
        let expected = serde_json::from_str::<Config>(text).map_err(|it| it.to_string());
        assert_eq!(objects::parse::<Config>(text), expected);
        if let Ok(config) = expected {
            assert_eq!(objects::print(&config), Ok(serde_json::to_string_pretty(&config).unwrap()));
        }
    }
    let name = objects::parse::<Config>(whole).unwrap().name;
    assert!(whole.as_bytes().as_ptr_range().contains(&name.as_ptr()));

    for text in [whole.to_owned(), "[".repeat(127) + &"]".repeat(127), "[".repeat(100_000)] {
        let expected = serde_json::from_reader::<_, serde_json::Value>(text.as_bytes());
        assert_eq!(objects::load(text.as_bytes()), expected.map_err(|it| it.to_string()));
    }
    let keys = BTreeMap::from([((1, 2), 3)]);
    assert_eq!(objects::print(&keys), serde_json::to_string(&keys).map_err(|it| it.to_string()));
}

#[test]
fn serdes_errors_and_panics_pass_through_the_guest() {
    struct Own;
    impl Serialize for Own {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("never"))
        }
    }
    impl<'de> Deserialize<'de> for Own {
        fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
            panic::panic_any(9u8)
        }
    }
    assert_eq!(objects::print(&[Some(Own)]), Err("never".to_owned()));
    let payload = panic::catch_unwind(|| objects::parse::<Vec<Vec<Own>>>("[[1]]").is_ok());
    assert_eq!(payload.unwrap_err().downcast_ref(), Some(&9u8));
    assert_eq!(objects::parse("[1]"), Ok([1]));
}

#[test]
fn an_optional_argument_is_written_back() {
    let (mut log, mut total, mut last) = (optional::Log::default(), 1, [0; 2]);
    optional::record(None, None, None);
    optional::record(Some(&mut log), None, Some(&mut last));
    optional::record(None, Some(&mut total), None);
    assert_eq!((optional::count(&log), total, last), (1, 8, [7, 7]));
}

#[test]
fn an_iterator_makes_its_items_when_they_are_asked_for() {
    assert_eq!(borrows::powers(3).take(4).collect::<Vec<_>>(), [1, 3, 9, 27]);
    let text = "to be or".repeat(100);
    let pointers = |word: &str| (word.as_ptr(), word.len());
    assert!(borrows::words(&text).map(pointers).eq(text.split(' ').map(pointers)));
    assert_eq!(borrows::backwards("abc").rev().collect::<String>(), "cba");
}

#[test]
fn results_borrow_from_what_is_parsed() {
    let mut text = *br"a\b\c";
    let start = text.as_ptr();
    let plain = borrows::unescape(&mut text);
    assert_eq!((plain, plain.as_ptr()), (&b"abc"[..], start));

    let (first, second, mut all) = ("a,".repeat(200), "b,c".to_owned(), Vec::new());
    borrows::collect(&first, &mut all);
    borrows::collect(&second, &mut all);
    assert_eq!([all[0].as_ptr(), all[201].as_ptr()], [first.as_ptr(), second.as_ptr()]);

    let (text, mut cells) = ("x,y\nrest".to_owned(), ["-"; 3]);
    let mut line = Line { rest: &text, cells: &mut cells };
    borrows::split(&mut line);
    assert_eq!((line.rest.as_ptr(), &*line.cells), (text[4..].as_ptr(), &["x", "y"][..]));
    assert_eq!(cells, ["x", "y", "-"]);
}
