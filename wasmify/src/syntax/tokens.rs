//! Finds the tokens of Rust source by their place in the text, so that an edit keeps every comment
//! and reaches into the bodies of macros.

use std::ops::Range;

use wasmify_wit::drop_in::MACRO;

pub struct Tokens<'a> {
    text: &'a str,
    /// Words, literals and single marks. Comments are left out.
    pub ranges: Vec<Range<usize>>,
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut ranges, mut at) = (Vec::new(), 0);
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let (len, counts) = match first {
                _ if first.is_whitespace() || first == '\u{feff}' => (first.len_utf8(), false),
                '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
                '/' if rest.starts_with("/*") => (block_comment(rest), false),
                '"' => (quoted(rest, '"'), true),
                // This is a character literal. Any other quote starts a lifetime.
                '\'' if rest[1..].starts_with('\\') || rest.chars().nth(2) == Some('\'') => {
                    (quoted(rest, '\''), true)
                }
                _ if is_word(first) => (word(rest), true),
                _ => (first.len_utf8(), true),
            };
            // An inner doc comment is an attribute.
            if counts || rest.starts_with("//!") || rest.starts_with("/*!") {
                ranges.push(at..at + len);
            }
            at += len;
        }
        Self { text, ranges }
    }

    /// The text of a token, which is empty for an index beyond the last one.
    pub fn get(&self, index: usize) -> &'a str {
        self.ranges.get(index).map_or("", |range| &self.text[range.clone()])
    }

    pub fn are(&self, index: usize, wanted: &[&str]) -> bool {
        wanted.iter().zip(index..).all(|(token, index)| self.get(index) == *token)
    }

    /// The first token from `start` on that `stops`, outside any brackets that open on the way, or
    /// else the bracket that closes around `start`.
    pub fn find(&self, start: usize, stops: impl Fn(&str) -> bool) -> usize {
        let mut depth = 0usize;
        for index in start..self.ranges.len() {
            match self.get(index) {
                token if depth == 0 && stops(token) => return index,
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" if depth == 0 => return index,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
        }
        self.ranges.len()
    }

    pub fn closing(&self, open: usize) -> usize {
        self.find(open + 1, |_| false)
    }

    /// The text from one token up to another, which is left out.
    pub fn span(&self, tokens: Range<usize>) -> Range<usize> {
        let end = tokens.end.min(self.ranges.len()).max(tokens.start + 1);
        self.ranges[tokens.start].start..self.ranges[end - 1].end
    }

    /// If an `extern` block for C starts here, the position of its brace.
    pub fn foreign_block(&self, index: usize) -> Option<usize> {
        let index = index + usize::from(self.get(index) == "unsafe");
        let abi = self.get(index + 1);
        let open = index + 1 + usize::from(abi.starts_with('"'));
        (self.get(index) == "extern" && abi != "\"Rust\"" && self.get(open) == "{").then_some(open)
    }
}

/// The functions of a file's `extern` blocks, each with whether it never returns.
pub fn declared(text: &str) -> Vec<(String, bool)> {
    let tokens = Tokens::new(text);
    let is_block =
        |at| tokens.foreign_block(at).or(tokens.are(at, &[MACRO, "!"]).then_some(at + 2));
    if !(0..tokens.ranges.len()).any(|at| is_block(at).is_some()) {
        return Vec::new();
    }
    // A declaration may be the argument of a macro, so any function without a body counts.
    let functions =
        (0..tokens.ranges.len()).filter(|at| tokens.get(*at) == "fn" && tokens.get(at + 2) == "(");
    let functions = functions.filter_map(|at| {
        let end = tokens.find(at, |token| [";", ",", "{"].contains(&token));
        (tokens.get(end) != "{")
            .then(|| (tokens.get(at + 1).to_owned(), tokens.get(end - 1) == "!"))
    });
    functions.collect()
}

fn block_comment(text: &str) -> usize {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 2, 1);
    while depth > 0 && at < bytes.len() {
        let (step, change) = match bytes[at..] {
            [b'/', b'*', ..] => (2, 1),
            [b'*', b'/', ..] => (2, -1),
            _ => (1, 0),
        };
        (at, depth) = (at + step, depth + change);
    }
    at
}

fn quoted(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

/// The length of the word or the raw string that the text starts with.
fn word(text: &str) -> usize {
    let len = text.find(|c| !is_word(c)).unwrap_or(text.len());
    let hashes = text[len..].bytes().take_while(|byte| *byte == b'#').count();
    if !["r", "br", "cr"].contains(&&text[..len]) || !text[len + hashes..].starts_with('"') {
        return len;
    }
    let (start, end) = (len + hashes + 1, format!("\"{}", "#".repeat(hashes)));
    text[start..].find(&end).map_or(text.len(), |at| start + at + end.len())
}
