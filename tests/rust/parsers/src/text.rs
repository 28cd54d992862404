#[cfg(feature = "httparse")]
pub fn http() {
    let text = b"GET /a?b=1 HTTP/1.1\r\nHost: example.org\r\nAccept: */*\r\n\r\nbody";
    for text in [&text[..], &text[..30], b"GET /\x01 HTTP/1.1\r\n"] {
        let mut headers = [httparse::EMPTY_HEADER; 4];
        let mut request = httparse::Request::new(&mut headers);
        println!("{:?} {request:?}", request.parse(text));
    }
    let mut headers = [httparse::EMPTY_HEADER; 4];
    let mut response = httparse::Response::new(&mut headers);
    let mut config = httparse::ParserConfig::default();
    config.allow_spaces_after_header_name_in_responses(true);
    let status = config.parse_response(&mut response, b"HTTP/1.0 404 Not Found\r\nA : b\r\n\r\n");
    println!("{status:?} {response:?} {:?}", httparse::parse_chunk_size(b"1f\r\n"));
    println!("{:?}", httparse::parse_headers(&text[21..], &mut [httparse::EMPTY_HEADER; 4]));
}

#[cfg(feature = "memchr")]
pub fn search() {
    use memchr::memmem;

    let text = "the quick brown fox jumps over the lazy dog\n".repeat(20).into_bytes();
    println!("{:?} {:?}", memchr::memchr(b'q', &text), memchr::memrchr(b'q', &text));
    println!("{:?} {:?}", memchr::memchr2(b'z', b'x', &text), memchr::memchr3(1, 2, 3, &text));
    println!("{:?}", memchr::memchr_iter(b'\n', &text).rev().take(3).collect::<Vec<_>>());
    println!("{} {:?}", memchr::memchr_iter(b'o', &text).count(), memmem::find(&text, b"lazy"));
    let finder = memmem::Finder::new("the");
    println!("{:?} {:?}", finder.find(&text[1..]), finder.find_iter(&text).nth(5));
    println!("{:?}", memmem::rfind_iter(&text, "fox").take(2).collect::<Vec<_>>());
}

#[cfg(feature = "onig")]
pub fn highlight() {
    use syntect::parsing::{ParseState, SyntaxSet};

    let syntaxes = SyntaxSet::load_defaults_newlines();
    let mut state = ParseState::new(syntaxes.find_syntax_by_extension("rs").unwrap());
    for line in include_str!("text.rs").split_inclusive('\n') {
        println!("{:?}", state.parse_line(line, &syntaxes).unwrap());
    }
}
