//! Reports panics to the host, and catches them before they leave an export.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::failure::UNWOUND;

#[link(wasm_import_module = "wasmify:guest/panics")]
unsafe extern "C" {
    fn started(message: *const u8, len: usize);
    fn unwound(message: *const u8, len: usize, is_hosts: u32);
}

#[link(wasm_import_module = "wasmify:guest/host")]
unsafe extern "C" {
    fn panicked(message: *const u8, len: usize) -> !;
    #[link_name = "abort"]
    fn aborted() -> !;
}

/// The message of the last panic, with its location.
static mut LAST: String = String::new();

/// The payload that stands for that of a closure's panic, which the host keeps.
struct Hosts;

/// Runs the body of an export.
#[inline(always)]
pub fn caught(body: impl FnOnce() -> u64) -> u64 {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(report)
}

/// Tells the host of a panic that has ended its call, and gives the export's result.
#[cold]
pub fn report(payload: Box<dyn Any + Send>) -> u64 {
    let (message, is_hosts) = (message_of(&*payload), payload.is::<Hosts>());
    drop(payload);
    unsafe { unwound(message.as_ptr(), message.len(), is_hosts.into()) };
    UNWOUND
}

/// Runs a destructor whose owner on the host is gone, so that a panic has no caller to go to.
pub fn printed(destructor: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(destructor)) {
        eprintln!("a destructor in a sandbox panicked: {}", message_of(&*payload));
    }
}

#[cold]
pub fn resume_hosts() -> ! {
    resume_unwind(Box::new(Hosts))
}

/// `resume_unwind` does not run the hook, so the payload may be another than the last panic's.
fn message_of(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = shortened(text.or(payload.downcast_ref::<&str>().copied()));
    unsafe { if LAST.starts_with(text) { LAST.clone() } else { text.to_owned() } }
}

/// The host keeps only the start of a long message, and the location is to be in that.
fn shortened(text: Option<&str>) -> &str {
    text.map_or("no message", |text| &text[..text.floor_char_boundary(350)])
}

extern "C" fn set_hook() {
    std::panic::set_hook(Box::new(|panic| {
        let mut message = shortened(panic.payload_as_str()).to_owned();
        // The standard library says this when a panic cannot go on, and that one is the cause.
        if ["panic in a function that", "panic in a destructor during"]
            .iter()
            .any(|it| message.starts_with(it))
        {
            return;
        }
        if let Some(at) = panic.location() {
            // The copy of a file that holds one block of it has a number after its name.
            let file = at.file().split_once(".rs#").map(|(stem, _)| format!("{stem}.rs"));
            let file = file.as_deref().unwrap_or(at.file());
            message += &format!(", at {file}:{}:{}", at.line(), at.column());
        }
        unsafe {
            started(message.as_ptr(), message.len());
            LAST = message;
        }
    }));
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = set_hook;

/// A panic that cannot unwind ends here.
#[unsafe(no_mangle)]
unsafe extern "C" fn abort() -> ! {
    if std::thread::panicking() { panicked(LAST.as_ptr(), LAST.len()) } else { aborted() }
}
