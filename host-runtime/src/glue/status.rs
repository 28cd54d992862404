//! A library's status codes as errors.

use crate::fault::printable;
use crate::{Context, Error, ErrorKind, Ptr};

/// The library's text at `ptr`, if there is any. It is only for display, so it need not be UTF-8.
pub fn message(cx: &Context, ptr: Ptr<u8>) -> Option<String> {
    Some(printable(cx.view_c_str(ptr).ok()?.to_bytes())).filter(|text| !text.is_empty())
}

/// The error for a `code` that means failure. It is described by the library's `text`, or else
/// by its entry in `names`.
#[cold]
pub fn refusal(
    function: &str,
    code: i128,
    text: Option<String>,
    names: &[(i128, &str)],
    no_room: bool,
) -> Error {
    let text = match (no_room, text) {
        (true, _) => "the output does not fit in its buffer".to_owned(),
        (false, Some(text)) => text,
        (false, None) => match names.iter().find(|(value, _)| *value == code) {
            Some((_, name)) => (*name).to_owned(),
            None => format!("status {code}"),
        },
    };
    let kind = if no_room { ErrorKind::Limit } else { ErrorKind::Library };
    failed(kind, Some(code as i64), function, &text)
}

/// The error for a function that fails without a code, by returning null.
#[cold]
pub fn refused(function: &str, text: Option<String>) -> Error {
    failed(ErrorKind::Library, None, function, text.as_deref().unwrap_or("it returned null"))
}

fn failed(kind: ErrorKind, code: Option<i64>, function: &str, text: &str) -> Error {
    Error::new(kind, code, format_args!("{function} failed: {text}"))
}
