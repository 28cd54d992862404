//! Prints what each library answers, or only the libraries that are named.

use stateful::{fonts, jpeg, regexes, syntax};

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let all: [(&str, fn()); 5] = [
        ("freetype", fonts::run),
        ("mozjpeg", jpeg::run),
        ("onig", regexes::run_onig),
        ("pcre2", regexes::run_pcre2),
        ("tree-sitter", syntax::run),
    ];
    for (name, run) in all {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("# {name}");
            run();
        }
    }
}
