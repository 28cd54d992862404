//! Oniguruma, on a log.

use onig::{Captures, Regex};

const FAILED_REQUEST: &str =
    r"^(\d+(?:\.\d+){3}) (\S+) \d+ (GET|POST|PUT|DELETE) ([^? ]+)\S* [45]\d\d (\d+) (.*)$";
const PRIVATE: &str =
    r"\b(\w)[\w.]*@(?i:[a-z]+\.[a-z]{2,})\b|(?<=id=)\d+|\b\d{1,3}(?:\.\d{1,3}){3}\b";

/// The fields of each request that failed.
pub fn capture(log: &[u8]) -> Vec<u8> {
    let (regex, mut fields) = (Regex::new(FAILED_REQUEST).unwrap(), Vec::new());
    for found in str::from_utf8(log).unwrap().lines().filter_map(|line| regex.captures(line)) {
        for field in found.iter().skip(1).flatten() {
            fields.extend_from_slice(field.as_bytes());
            fields.push(b'\t');
        }
    }
    fields
}

/// The log without its addresses and ids.
pub fn replace(log: &[u8]) -> Vec<u8> {
    let mask = |found: &Captures| format!("{}***", found.at(1).unwrap_or_default());
    let (regex, lines) = (Regex::new(PRIVATE).unwrap(), str::from_utf8(log).unwrap().lines());
    lines.map(|line| regex.replace_all(line, mask) + "\n").collect::<String>().into()
}
