use std::ptr::null_mut;

use onig_sandbox::{Result, Sandbox};
use onig_sys::*;

const TEXT: &str = "Grüße, naïve café: (a(b)c) on 2024-02-29, and and again";

/// Where the match starts, and the starts and the ends of its groups, or else the message.
fn native(pattern: &str) -> Result<(i32, Vec<i32>, Vec<i32>), String> {
    let (pattern, text) = (pattern.as_bytes().as_ptr_range(), TEXT.as_bytes().as_ptr_range());
    // SAFETY: each range is a whole string, and each object is freed after its last use.
    unsafe {
        let (mut regex, mut info) = (null_mut(), std::mem::zeroed());
        let (utf8, syntax) = (&raw mut OnigEncodingUTF8, OnigDefaultSyntax);
        let status = onig_new(&mut regex, pattern.start, pattern.end, 0, utf8, syntax, &mut info);
        if status != 0 {
            let mut message = [0; ONIG_MAX_ERROR_MESSAGE_LEN as usize];
            let len = onig_error_code_to_str(message.as_mut_ptr(), status, &raw mut info);
            return Err(String::from_utf8_lossy(&message[..len as usize]).into_owned());
        }
        let region = onig_region_new();
        let at = onig_search(regex, text.start, text.end, text.start, text.end, region, 0);
        let copy = |array| std::slice::from_raw_parts(array, (*region).num_regs as usize).to_vec();
        let found = (at, copy((*region).beg), copy((*region).end));
        onig_region_free(region, 1);
        onig_free(regex);
        Ok(found)
    }
}

#[test]
fn matches_and_messages_are_the_native_ones() -> Result<()> {
    let mut onig = Sandbox::new()?;
    for pattern in ["(unclosed", r"\k<nobody>", "[z-a]"] {
        let (error, expected) = (onig.compile(pattern, 0).unwrap_err(), native(pattern));
        assert_eq!(error.to_string(), format!("onig_new failed: {}", expected.unwrap_err()));
    }
    let region = onig.region()?;
    for pattern in [
        r"(\d+)-(\d+)-(\d+)(T)?",
        r"(?i)GRÜSSE|\p{Ll}+é",
        r"(?<p>\((?:[^()]|\g<p>)*\))",
        r"\b(\w+) \1\b",
        "absent",
    ] {
        let regex = onig.compile(pattern, 0)?;
        assert_eq!(Ok(onig.search(&regex, TEXT, &region, 0)?), native(pattern), "{pattern}");
    }
    Ok(())
}
