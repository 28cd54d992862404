//! tree-sitter, Oniguruma, PCRE2, mozjpeg and FreeType, each through its wrapper.

use std::cell::OnceCell;
use std::path::Path;

use freetype::face::LoadFlag;
use tree_sitter::{Parser, Query, QueryCursor, StreamingIterator, Tree};

use crate::work::{Bytes, Work};

/// The libraries whose rows share a table, and a geometric mean.
pub const NAMES: [&str; 6] =
    [crate::sqlite::NAME, "tree-sitter", "onig", "pcre2", "mozjpeg", "freetype"];
/// Ends the name of a row that stands beside that table.
pub const JIT: &str = ", JIT";
/// A call of a function in C, with its name and its first argument.
const CALL: &str = r"\b([A-Za-z_]\w*)\s*\(\s*([^,()]*)";

pub fn all(data: &Path, text: Bytes, pixels: Bytes, size: (usize, usize)) -> Vec<Work> {
    let text = str::from_utf8(text).unwrap();
    let font: Bytes = std::fs::read(data.join("font.ttf")).unwrap().leak();
    let mut all = syntax(text);
    all.extend(regexes(text));
    all.extend(jpeg(pixels, size));
    all.push(work("freetype render", move || render(font, &text[..4000])));
    all
}

fn work(name: &str, run: impl Fn() -> usize + Sync + 'static) -> Work {
    Work::new(name.to_owned(), run)
}

fn syntax(text: &'static str) -> Vec<Work> {
    let language = tree_sitter_c::LANGUAGE.into();
    let query = Query::new(&language, tree_sitter_c::HIGHLIGHT_QUERY).unwrap();
    let parse = move || {
        let mut parser = Parser::new();
        parser.set_language(&language).unwrap();
        parser.parse(text, None).unwrap()
    };
    let tree: &Tree = Box::leak(Box::new(parse()));
    vec![
        work("tree-sitter parse", move || parse().root_node().end_byte()),
        work("tree-sitter walk", || walk(tree)),
        work("tree-sitter query", move || {
            QueryCursor::new().captures(&query, tree.root_node(), text.as_bytes()).count()
        }),
    ]
}

/// Reads the kind and the range of every node.
fn walk(tree: &Tree) -> usize {
    let (mut cursor, mut sum) = (tree.walk(), 0);
    loop {
        let node = cursor.node();
        sum += node.kind().len() + node.byte_range().len();
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return sum;
                }
            }
        }
    }
}

fn regexes(text: &'static str) -> Vec<Work> {
    let onig: &onig::Regex = Box::leak(Box::new(onig::Regex::new(CALL).unwrap()));
    let mut all = vec![
        work("onig all matches", || onig.find_iter(text).count()),
        work("onig each line", || text.lines().filter_map(|line| onig.captures(line)).count()),
    ];
    for (suffix, has_jit) in [("", false), (JIT, true)] {
        let regex = pcre2::bytes::RegexBuilder::new().jit(has_jit).build(CALL).unwrap();
        let copy = regex.clone();
        let matching_lines =
            move || text.lines().filter(|line| copy.is_match(line.as_bytes()).unwrap()).count();
        all.push(work(&format!("pcre2 all matches{suffix}"), move || {
            regex.find_iter(text.as_bytes()).count()
        }));
        all.push(work(&format!("pcre2 each line{suffix}"), matching_lines));
    }
    all
}

fn jpeg(pixels: Bytes, (width, height): (usize, usize)) -> [Work; 2] {
    let encode = move || {
        let mut encoder = mozjpeg::Compress::new(mozjpeg::ColorSpace::JCS_RGB);
        encoder.set_size(width, height);
        let mut started = encoder.start_compress(Vec::new()).unwrap();
        started.write_scanlines(pixels).unwrap();
        started.finish().unwrap()
    };
    let file = encode();
    let decode = move || mozjpeg::Decompress::new_mem(&file)?.rgb()?.read_scanlines::<u8>();
    [
        work("mozjpeg encode", move || encode().len()),
        work("mozjpeg decode", move || decode().unwrap().len()),
    ]
}

/// Renders each character of a text at 16 pixels, with hinting.
fn render(font: Bytes, text: &str) -> usize {
    thread_local! {
        static FACE: OnceCell<freetype::Face<Bytes>> = const { OnceCell::new() };
    }
    FACE.with(|face| {
        let face = face
            .get_or_init(|| freetype::Library::init().unwrap().new_memory_face2(font, 0).unwrap());
        face.set_pixel_sizes(0, 16).unwrap();
        let pixels = text.chars().map(|letter| {
            face.load_char(letter as usize, LoadFlag::RENDER).unwrap();
            face.glyph().bitmap().buffer().len()
        });
        pixels.sum()
    })
}
