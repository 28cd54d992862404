//! Strings that callers take to be static, such as a version or the name of an error.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::sync::{PoisonError, RwLock};

use wasmify_mpk::__private::without_fork;

use crate::{Error, ErrorKind, FaultKind, Result};

/// These are never freed, so a guest must not be able to make up ever more of them.
const MAX_STRINGS: usize = 8192;
const MAX_LEN: usize = 1024;

static STRINGS: RwLock<BTreeSet<&'static CStr>> = RwLock::new(BTreeSet::new());

/// The address of a copy that lives for ever. It is UTF-8, which callers unwrap.
pub fn static_copy(text: &CStr) -> Result<usize> {
    without_fork(|| intern(text))
}

fn intern(text: &CStr) -> Result<usize> {
    if let Some(known) = STRINGS.read().unwrap_or_else(PoisonError::into_inner).get(text) {
        return Ok(address(known));
    }
    if text.count_bytes() > MAX_LEN {
        return Err(Error::invalid("a message does not end"));
    }
    let text = CString::new(text.to_string_lossy().into_owned()).unwrap_or_default();
    let mut strings = STRINGS.write().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = strings.get(&*text) {
        return Ok(address(known));
    }
    if strings.len() == MAX_STRINGS {
        return Ok(address(c"the sandbox has no room for another message"));
    }
    let text: &CStr = Box::leak(text.into_boxed_c_str());
    strings.insert(text);
    Ok(address(text))
}

/// What a caller reads in place of the library's own message.
pub fn static_message(error: &Error) -> usize {
    address(match (error.fault().map(|fault| fault.kind()), error.kind()) {
        (Some(FaultKind::Timeout), _) => c"sandbox fault: the call took too long",
        (Some(FaultKind::MemoryLimit), _) | (_, ErrorKind::Limit) => {
            c"sandbox fault: out of memory"
        }
        (Some(_), _) => c"sandbox fault: the library has crashed",
        (_, ErrorKind::Full | ErrorKind::Setup) => c"sandbox fault: no instance is available",
        _ => c"sandbox fault: the call cannot be made",
    })
}

fn address(text: &'static CStr) -> usize {
    text.as_ptr().expose_provenance()
}
