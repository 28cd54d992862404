use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::sync::mpsc::{Sender, channel};

use expat_sandbox::{ErrorKind, Result, Sandbox};

const XML: &str = "<?xml version='1.0'?>\n<!DOCTYPE shop [<!ENTITY who 'Zoë'>]>\n\
    <shop open='yes' owner='&who;'>\n<item id='1'>café &amp; <b>cake</b></item>\n\
    <item/><![CDATA[<raw>]]></shop>";
/// Small enough to split names and characters.
const PIECE: usize = 7;

#[derive(Debug, PartialEq)]
enum Event {
    Start(String, Vec<String>),
    End(String),
    Text(String),
    Failed(String, u64),
}

type Text = *const c_char;
type Parser = *mut c_void;
type Start = extern "C" fn(&Sender<Event>, Text, *const Text);

#[link(name = "expat", kind = "static")]
unsafe extern "C" {
    fn XML_ParserCreate(encoding: Text) -> Parser;
    fn XML_SetUserData(parser: Parser, data: *const c_void);
    fn XML_SetElementHandler(
        parser: Parser,
        start: Start,
        end: extern "C" fn(&Sender<Event>, Text),
    );
    fn XML_SetCharacterDataHandler(parser: Parser, on: extern "C" fn(&Sender<Event>, Text, c_int));
    fn XML_Parse(parser: Parser, text: Text, len: c_int, last: c_int) -> c_int;
    fn XML_GetErrorCode(parser: Parser) -> c_int;
    fn XML_ErrorString(code: c_int) -> Text;
    fn XML_GetCurrentLineNumber(parser: Parser) -> c_ulong;
    fn XML_ParserFree(parser: Parser);
}

/// Each piece, and whether it is the last.
fn pieces(xml: &str) -> impl Iterator<Item = (&[u8], i32)> {
    xml.as_bytes().chunks(PIECE).map(|piece| (piece, 0)).chain([(&[][..], 1)])
}

fn native(xml: &str) -> Vec<Event> {
    fn string(text: Text) -> String {
        // SAFETY: expat passes C strings.
        unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned()
    }
    extern "C" fn start(events: &Sender<Event>, name: Text, list: *const Text) {
        // SAFETY: the list ends with a null.
        let list = (0..).map(|at| unsafe { *list.add(at) }).take_while(|text| !text.is_null());
        events.send(Event::Start(string(name), list.map(string).collect())).unwrap();
    }
    extern "C" fn end(events: &Sender<Event>, name: Text) {
        events.send(Event::End(string(name))).unwrap();
    }
    extern "C" fn text(events: &Sender<Event>, text: Text, len: c_int) {
        // SAFETY: expat passes `len` bytes.
        let text = unsafe { std::slice::from_raw_parts(text.cast(), len as usize) };
        events.send(Event::Text(str::from_utf8(text).unwrap().to_owned())).unwrap();
    }
    let (sender, events) = channel();
    // SAFETY: the sender outlives the parser, and each piece goes with its length.
    unsafe {
        let parser = XML_ParserCreate(std::ptr::null());
        XML_SetUserData(parser, (&raw const sender).cast());
        XML_SetElementHandler(parser, start, end);
        XML_SetCharacterDataHandler(parser, text);
        if pieces(xml)
            .any(|(it, last)| XML_Parse(parser, it.as_ptr().cast(), it.len() as _, last) == 0)
        {
            let message = string(XML_ErrorString(XML_GetErrorCode(parser)));
            let line = XML_GetCurrentLineNumber(parser) as _;
            sender.send(Event::Failed(format!("XML_Parse failed: {message}"), line)).unwrap();
        }
        XML_ParserFree(parser);
    }
    events.try_iter().collect()
}

fn sandboxed(expat: &mut Sandbox, xml: &str) -> Result<Vec<Event>> {
    let (parser, (sender, events)) = (expat.parser()?, channel());
    let reporter = || {
        let sender = sender.clone();
        move |event| sender.send(event).map_err(expat_sandbox::Error::host)
    };
    let (start, end, text, failed) = (reporter(), reporter(), reporter(), reporter());
    expat.on_start_element(&parser, move |_, name, list| start(Event::Start(name, list)))?;
    expat.on_end_element(&parser, move |_, name| end(Event::End(name)))?;
    expat.on_text(&parser, move |_, piece| text(Event::Text(piece)))?;
    if let Err(error) = pieces(xml).try_for_each(|(piece, last)| expat.parse(&parser, piece, last))
    {
        assert_eq!(error.kind(), ErrorKind::Library, "{error}");
        failed(Event::Failed(error.to_string(), expat.line(&parser)? as u64))?;
    }
    Ok(events.try_iter().collect())
}

#[test]
fn closures_get_the_native_events_and_errors() -> Result<()> {
    let mut expat = Sandbox::new()?;
    for broken in ["<a>\n<b>\n</a>", "<a x='1' x='2'/>", &XML[..XML.len() - 3]] {
        let events = sandboxed(&mut expat, broken)?;
        assert!(matches!(events.last(), Some(Event::Failed(..))), "{events:?}");
        assert_eq!(events, native(broken));
    }
    let events = sandboxed(&mut expat, XML)?;
    let attributes = ["open", "yes", "owner", "Zoë"].map(String::from).to_vec();
    assert_eq!(events[0], Event::Start("shop".into(), attributes));
    assert_eq!(events, native(XML));
    Ok(())
}
