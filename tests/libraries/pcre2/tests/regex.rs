use std::ptr::null_mut;

use pcre2_sandbox::{ErrorKind, Result, Sandbox, raw};
use pcre2_sys::*;

const TEXT: &str = "Grüße, naïve café: (a(b)c) on 2024-02-29, and and again";

/// The start and the end of each group, or else the message.
fn native(pattern: &str) -> Result<Vec<usize>, String> {
    let (mut status, mut at, mut message) = (0, 0, [0; 256]);
    // SAFETY: each array goes with its length, and each object is freed after its last use.
    unsafe {
        let (start, len) = (pattern.as_ptr(), pattern.len());
        let regex = pcre2_compile_8(start, len, PCRE2_UTF, &mut status, &mut at, null_mut());
        if regex.is_null() {
            let len = pcre2_get_error_message_8(status, message.as_mut_ptr(), message.len());
            return Err(String::from_utf8_lossy(&message[..len as usize]).into_owned());
        }
        let data = pcre2_match_data_create_from_pattern_8(regex, null_mut());
        let groups = pcre2_match_8(regex, TEXT.as_ptr(), TEXT.len(), 0, 0, data, null_mut());
        let len = groups.max(0) as usize * 2;
        let offsets = std::slice::from_raw_parts(pcre2_get_ovector_pointer_8(data), len).to_vec();
        pcre2_match_data_free_8(data);
        pcre2_code_free_8(regex);
        Ok(offsets)
    }
}

#[test]
fn matches_and_messages_are_the_native_ones() -> Result<()> {
    let mut pcre = Sandbox::new()?;
    for pattern in ["(unclosed", r"\k<nobody>", "[z-a]"] {
        let (error, expected) = (pcre.compile(pattern, 0).unwrap_err(), native(pattern));
        assert_eq!(error.to_string(), format!("pcre2_compile_8 failed: {}", expected.unwrap_err()));
    }
    for pattern in [
        r"(\d+)-(\d+)-(\d+)(T)?",
        r"(?i)GRÜ|\p{Ll}+é",
        r"(\((?:[^()]|(?1))*\))",
        r"\b(\w+) \1\b",
        "absent",
    ] {
        let regex = pcre.compile(pattern, raw::PCRE2_UTF)?;
        let data = pcre.match_data(&regex)?;
        assert_eq!(Ok(pcre.search(&regex, TEXT, 0, 0, &data)?), native(pattern), "{pattern}");
    }
    Ok(())
}

#[test]
fn named_groups_are_substituted_up_to_the_maximum() -> Result<()> {
    let mut pcre = Sandbox::new()?;
    let regex = pcre.compile(r"(?<key>\w+)=(?<value>\w+)", 0)?;
    assert_eq!(pcre.group_number(&regex, "value")?, 2);
    let all = raw::PCRE2_SUBSTITUTE_GLOBAL;
    let swapped = pcre.substitute(&regex, "a=1 b=2", 0, all, "$value:$key", 99)?;
    assert_eq!(pcre.view(&swapped)?, b"1:a 2:b");
    let error = pcre.substitute(&regex, "a=1 b=2", 0, all, "$value:$key", 4).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    Ok(())
}
