//! Each wrapper over a library that falsifies its answers as a script says. fuzz/shims/lie.h has the
//! meaning of a script's bytes.

use std::error::Error;
use std::hint::black_box;
use std::sync::LazyLock;

use freetype::face::LoadFlag;
use mozjpeg::{ALL_MARKERS, ColorSpace, CompInfoExt, Compress, Decompress, Marker};
use tree_sitter::{Query, QueryCursor, StreamingIterator};

use crate::{fonts, jpeg, syntax};

pub type Outcome = Result<(), Box<dyn Error>>;
pub type Exercise = fn(&str) -> Outcome;

pub const ALL: [Exercise; 5] = [pcre2, onig, tree_sitter, mozjpeg, freetype];

/// A script in the form in which a library finds it in its input.
pub fn spelled(script: &[u8]) -> String {
    let halves = script.iter().take(84).flat_map(|byte| [byte >> 4, byte & 15]);
    format!("lie:{}.", halves.map(|half| char::from(b'a' + half)).collect::<String>())
}

/// Reads every byte, so that a checker of memory sees it.
fn touch<T: std::hash::Hash + ?Sized>(value: &T) {
    black_box(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), value));
}

fn touch_text(text: &str) {
    assert!(std::str::from_utf8(black_box(text.as_bytes())).is_ok(), "{BROKEN}");
}

/// The message of a panic which shows that a wrapper has been misled.
pub const BROKEN: &str = "a wrapper has given text that is not UTF-8";

/// The places are the offsets, the number of names, and their size.
pub fn pcre2(script: &str) -> Outcome {
    let regex = pcre2::bytes::Regex::new(&format!("(?#{script})(?<first>a+)(?<second>b)?"))?;
    touch(regex.capture_names());
    for found in regex.captures_iter(b"xaab ab").take(9) {
        let found = found?;
        (0..found.len()).for_each(|at| touch(&found.get(at).map(|it| it.as_bytes())));
    }
    Ok(())
}

/// The places are the region, its ends, a name, and the entry of that.
pub fn onig(script: &str) -> Outcome {
    let (regex, text) =
        (onig::Regex::new(&format!("(?#{script})(?<first>é+)(?<second>b)?"))?, "xééb");
    let (mut region, options) = (onig::Region::new(), onig::SearchOptions::SEARCH_OPTION_NONE);
    region.clear();
    regex.search_with_param(text, 0, text.len(), options, Some(&mut region), Default::default())?;
    region.clone().iter().for_each(|(start, end)| touch(&text[start..end]));
    touch(&region.tree().map(|it| it.children().count()));
    let status = regex.foreach_name(|name, groups| {
        touch_text(name);
        touch(groups);
        true
    });
    if status == 0 { Ok(()) } else { Err("no names".into()) }
}

/// The places are a match, its first capture, a name, its length, the root, a tree's copy, an image,
/// and calls of the reader and of the logger when nothing is being parsed.
pub fn tree_sitter(script: &str) -> Outcome {
    let (language, text) = (tree_sitter_json::LANGUAGE.into(), format!("[\"{script}\", 1]"));
    let query = Query::new(&language, &format!("; {script}\n(array (_) @element)"))?.deep_clone();
    query.capture_names().iter().for_each(|name| touch_text(name));
    let mut parser = syntax::parser(&language);
    let tree = parser.parse(&text, None).ok_or("no tree")?.clone();
    parser.set_logger(Some(Box::new(|_, line| touch(line))));
    parser.reset();
    let mut cursor = QueryCursor::new();
    let mut matches = cursor.matches(&query, tree.root_node(), text.as_bytes()).take(9);
    while let Some(found) = matches.next() {
        found
            .captures()
            .iter()
            .take(9)
            .for_each(|it| touch(&(it.index, it.node.kind(), it.node.byte_range())));
    }
    let other = syntax::parser(&language).parse("[]", None).ok_or("no tree")?;
    touch(&other.changed_ranges(&tree).count());
    Ok(())
}

/// The places are the decoder, its first component, its first marker, its source, an early end of that,
/// the decoder after a row, the encoder's destination, and the encoder.
pub fn mozjpeg(script: &str) -> Outcome {
    static FILE: LazyLock<Vec<u8>> =
        LazyLock::new(|| jpeg::encode(ColorSpace::JCS_RGB, (9, 3), Compress::set_fastest_defaults));
    let comment = [&[0xff, 0xfe, 0, script.len() as u8 + 2], script.as_bytes()].concat();
    let file = [&FILE[..2], &comment, &FILE[2..]].concat();
    let decoder = Decompress::with_markers(ALL_MARKERS).from_mem(&file)?;
    decoder.markers().for_each(|it| touch(it.data));
    decoder.components().iter().for_each(|it| _ = black_box(it.qtable()));
    let mut started = decoder.rgb()?;
    if started.min_flat_buffer_size() < 1 << 20 {
        touch(&started.read_scanlines::<u8>()?);
    }
    touch(started.finish_into_inner()?);

    let mut encoder = Compress::new(ColorSpace::JCS_RGB);
    encoder.set_fastest_defaults();
    encoder.set_size(2, 20);
    let mut started = encoder.start_compress(Vec::new())?;
    started.write_marker(Marker::COM, script.as_bytes());
    started.write_scanlines(&[7; 120])?;
    touch(&started.finish()?);
    Ok(())
}

/// The places are the slot, its bitmap, its outline, the ends of the contours, the face, a copy of the
/// glyph, and a refusal to free the face.
pub fn freetype(script: &str) -> Outcome {
    let face = freetype::Library::init()?.new_face(fonts::path(), 0)?;
    face.set_pixel_sizes(0, 12)?;
    face.get_name_index(script);
    face.load_char('B' as usize, LoadFlag::RENDER | LoadFlag::NO_HINTING)?;
    let (slot, earlier) = (face.glyph(), face.glyph().bitmap());
    let earlier = earlier.buffer();
    face.load_char('8' as usize, LoadFlag::NO_HINTING)?;
    touch(&(earlier, slot.bitmap().buffer()));
    touch(&slot.outline().map(|it| it.contours_iter().flatten().count()));
    touch(slot.get_glyph()?.to_bitmap(freetype::RenderMode::Normal, None)?.bitmap().buffer());
    face.set_charmap(&face.get_charmap(0))?;
    touch(&face.family_name());
    Ok(())
}
