//! Copies of data that the library goes on owning.

use crate::access::not_utf8;
use crate::{Context, Error, Ptr, Result, Value};

/// The `len` values at `ptr`.
pub fn array<T: Value>(cx: &Context, ptr: Ptr<T>, len: i128) -> Result<Vec<T>> {
    cx.copy_out(ptr.span(length(len)?))
}

/// The text at `ptr`, of `len` bytes or else up to its NUL, or `None` for null. What is not UTF-8
/// is an error, or is replaced if `lossy`.
pub fn text(cx: &Context, ptr: Ptr<u8>, len: Option<i128>, lossy: bool) -> Result<Option<String>> {
    let bytes = match len {
        _ if ptr.is_null() => return Ok(None),
        Some(len) => cx.view(ptr.span(length(len)?))?,
        None => cx.view_c_str(ptr)?.to_bytes(),
    };
    match str::from_utf8(bytes) {
        Ok(text) => Ok(Some(text.to_owned())),
        Err(_) if lossy => Ok(Some(String::from_utf8_lossy(bytes).into_owned())),
        Err(error) => Err(not_utf8(error)),
    }
}

/// The C strings in the array at `list`, which has `len` entries or else ends with a null.
pub fn texts(
    cx: &Context,
    list: Ptr<Ptr<u8>>,
    len: Option<i128>,
    lossy: bool,
) -> Result<Vec<Option<String>>> {
    // Every entry may point to the same long string, so the guest's memory does not bound the sum.
    let (mut texts, mut room) = (Vec::new(), cx.state().limits.memory);
    for index in 0..len.map_or(Ok(usize::MAX), length)? {
        let entry = text(cx, cx.get(list.at(index))?, None, lossy)?;
        if entry.is_none() && len.is_none() {
            break;
        }
        let cost = size_of::<String>() + entry.as_ref().map_or(0, String::len);
        room = room
            .checked_sub(cost)
            .ok_or_else(|| Error::limit("a list of strings is larger than the memory limit"))?;
        texts.push(entry);
    }
    Ok(texts)
}

/// For a value that the recipe says is never null.
pub fn required<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid("the library gave a null string"))
}

fn length(len: i128) -> Result<usize> {
    len.try_into().map_err(|_| Error::invalid(format_args!("the library gave the length {len}")))
}
