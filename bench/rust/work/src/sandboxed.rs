//! The same work in a sandbox. Every argument is copied in, and every result out.

#[wasmify_runtime::sandbox]
pub mod inside {
    use std::collections::BTreeMap;

    use crate::plain;

    pub struct Pattern(regex::Regex);

    pub fn pattern(source: &str) -> Pattern {
        Pattern(regex::Regex::new(source).unwrap())
    }

    pub fn regex(pattern: &Pattern, text: &str) -> Vec<(usize, usize)> {
        plain::regex(&pattern.0, text)
    }

    pub fn base64(data: &[u8]) -> String {
        plain::base64(data)
    }

    pub fn bytes(numbers: &[u32]) -> Vec<u8> {
        plain::bytes(numbers)
    }

    pub fn byteorder(data: &[u8]) -> Vec<u32> {
        plain::byteorder(data)
    }

    pub fn json(text: &str) -> String {
        plain::json(text)
    }

    pub fn image(png: &[u8]) -> Vec<u8> {
        plain::image(png)
    }

    pub fn vec(numbers: &[u32]) -> Vec<u32> {
        plain::vec(numbers)
    }

    pub fn string(text: &str) -> String {
        plain::string(text)
    }

    pub fn linked_list(numbers: &[u32]) -> Vec<u32> {
        plain::linked_list(numbers)
    }

    pub fn vec_deque(numbers: &[u32]) -> Vec<u32> {
        plain::vec_deque(numbers)
    }

    pub fn btree_map(text: &str) -> BTreeMap<String, u32> {
        plain::btree_map(text)
    }
}
