//! Oniguruma and PCRE2. A guest fetches a long subject in windows, so the patterns look far ahead and
//! far behind, and the subjects have long runs.

use std::thread;

use onig::{MatchParam, Regex, RegexOptions, Region, SearchOptions, Syntax};
use pcre2::bytes::RegexBuilder;

use crate::show;

const PATTERNS: [&str; 27] = [
    r"\w+",
    r"(?<word>[a-c]+)\s+(\d+)?",
    r"é+|ü",
    r"\bab\b",
    r"(?m)^b.*$",
    r"(?m)a\n+^",
    r"a+$",
    r"b\z",
    r"\n\Z",
    r"(?<=ab)c",
    r"(?<=a{300})b",
    r"(?<=(?<=a{200})a{200})[^a]",
    r"(?<!a)a{700,}+",
    r"x(?=[^y]*y)",
    r"x(?![^y]*y)",
    r"x[^y]*y|x",
    r"x[^y]{600}y|c",
    r"(\w)\1{3}",
    r"\Gab?",
    r"\Aab|cab",
    r"(?i)ÉA|abc",
    r"x*",
    r"c\Kab",
    r"\X\X",
    r"(x(?:[^xy]++|\g<1>)*+y)",
    r"nowhere",
    r"(?<bad",
];

fn subjects() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(18);
    let pieces = ["a", "b", "c", "ab", " ", "\n", "é", "ü", "7", "x", "y", "🇩🇪", "e\u{301}"];
    let mut subject = |count| {
        let piece = |_| {
            pieces[random.usize(..pieces.len())].repeat(if random.u8(..40) == 0 {
                random.usize(..900)
            } else {
                1
            })
        };
        (0..count).map(piece).collect()
    };
    [0, 1, 30, 700, 700, 2000].map(&mut subject).into()
}

pub fn run_onig() {
    let subjects = subjects();
    for pattern in PATTERNS {
        let regex = Regex::new(pattern).map_err(|error| show(pattern, error));
        let Ok(regex) = regex else { continue };
        let all = |text: &String| {
            regex
                .captures_iter(text)
                .map(|it| it.iter_pos().collect::<Vec<_>>())
                .collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let found: Vec<_> = subjects.iter().map(|text| scope.spawn(|| all(text))).collect();
            found.into_iter().for_each(|it| show(pattern, it.join().unwrap()));
        });
        show("matches", regex.find_iter(&subjects[4]).collect::<Vec<_>>());
        let (text, mut region, none) =
            (&subjects[3], Region::new(), SearchOptions::SEARCH_OPTION_NONE);
        let places = text.char_indices().step_by(97).map(|(at, _)| {
            let anchored = regex.match_with_options(text, at, none, Some(&mut region));
            let first = region.clone().pos(0);
            let short =
                regex.search_with_options(text, at, text.ceil_char_boundary(at + 3000), none, None);
            (anchored, first, short, regex.search_with_options(text, at, 0, none, None))
        });
        show("from places", places.collect::<Vec<_>>());
        regex.foreach_name(|name, groups| {
            show(name, groups);
            true
        });
    }
    for pattern in [r"\p{Unknown}", r"\k<missing>", "[b-a]"] {
        show(pattern, Regex::new(pattern).err());
    }
    show(
        "grep",
        Regex::with_options(r"a\{2\}", RegexOptions::REGEX_OPTION_NONE, Syntax::grep())
            .unwrap()
            .find("baa"),
    );
    let mut limits = MatchParam::default();
    limits.set_retry_limit_in_match(100);
    let (regex, text) = (Regex::new("(a|aa)+$").unwrap(), "a".repeat(40) + "b");
    show(
        "limit",
        regex.search_with_param(
            &*text,
            0,
            text.len(),
            SearchOptions::SEARCH_OPTION_NONE,
            None,
            limits,
        ),
    );
    let many: Vec<_> =
        (0..3000).map(|number| Regex::new(&format!("n{number}\\b")).unwrap()).collect();
    show("many", many.iter().position(|it| it.find("n2999").is_some()));
}

pub fn run_pcre2() {
    let subjects = subjects();
    for (pattern, is_utf) in PATTERNS.iter().flat_map(|it| [(it, false), (it, true)]) {
        let regex = RegexBuilder::new().utf(is_utf).ucp(is_utf).build(pattern);
        let Ok(regex) = regex.map_err(|error| show(pattern, error)) else { continue };
        show("names", regex.capture_names());
        let groups = |it: pcre2::bytes::Captures| {
            (0..it.len()).map(|at| it.get(at).map(|it| (it.start(), it.end()))).collect::<Vec<_>>()
        };
        let all = |text: &String| {
            regex
                .captures_iter(text.as_bytes())
                .map_while(Result::ok)
                .map(groups)
                .collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let subjects = subjects.iter().take(if is_utf { 4 } else { subjects.len() });
            let found: Vec<_> = subjects.map(|text| scope.spawn(|| all(text))).collect();
            found.into_iter().for_each(|it| show(pattern, it.join().unwrap()));
        });
    }
    let regex = RegexBuilder::new()
        .crlf(true)
        .multi_line(true)
        .jit(true)
        .max_jit_stack_size(Some(1 << 20))
        .build("a$");
    show("options", regex.unwrap().find(b"ab a\r\n").unwrap());
    show("invalid", RegexBuilder::new().utf(true).build("a").unwrap().is_match(b"\xffa"));
}
