use std::ffi::{CStr, c_char, c_int, c_void};

use cmark_gfm_sandbox::{ErrorKind, Limits, Result, Sandbox};

/// It has tables, code, links and lists.
const TEXT: &str = include_str!("../../../../docs/recipes.md");
const EXTENSIONS: [&CStr; 3] = [c"table", c"strikethrough", c"autolink"];

type Object = *mut c_void;

#[link(name = "cmark-gfm", kind = "static")]
unsafe extern "C" {
    fn cmark_gfm_core_extensions_ensure_registered();
    fn cmark_find_syntax_extension(name: *const c_char) -> Object;
    fn cmark_parser_new(options: c_int) -> Object;
    fn cmark_parser_attach_syntax_extension(parser: Object, extension: Object) -> c_int;
    fn cmark_parser_feed(parser: Object, text: *const u8, len: usize);
    fn cmark_parser_finish(parser: Object) -> Object;
    fn cmark_render_html(document: Object, options: c_int, extensions: Object) -> *const c_char;
}

fn native_html(extensions: &[&CStr]) -> String {
    // SAFETY: the text goes with its length, and nothing is freed.
    unsafe {
        let parser = cmark_parser_new(0);
        for name in extensions {
            cmark_gfm_core_extensions_ensure_registered();
            cmark_parser_attach_syntax_extension(
                parser,
                cmark_find_syntax_extension(name.as_ptr()),
            );
        }
        cmark_parser_feed(parser, TEXT.as_ptr(), TEXT.len());
        let html = cmark_render_html(cmark_parser_finish(parser), 0, std::ptr::null_mut());
        CStr::from_ptr(html).to_str().unwrap().to_owned()
    }
}

#[test]
fn the_html_is_the_native_one_with_and_without_extensions() -> Result<()> {
    assert_eq!(cmark_gfm_sandbox::markdown_to_html(TEXT.as_bytes(), 0)?, native_html(&[]));

    let mut cmark = Sandbox::new()?;
    assert_eq!(cmark.extension("unknown").unwrap_err().kind(), ErrorKind::Library);
    let parser = cmark.parser(0)?;
    for name in EXTENSIONS {
        let extension = cmark.extension(name.to_bytes())?;
        cmark.attach(&parser, extension)?;
    }
    TEXT.as_bytes().chunks(100).try_for_each(|piece| cmark.feed(&parser, piece))?;
    let document = cmark.finish(&parser)?;
    drop(parser);
    let html = cmark.render_html(&document, 0)?;
    assert!(html.contains("<table>"));
    assert_eq!(html, native_html(&EXTENSIONS));
    Ok(())
}

#[test]
fn returned_strings_are_freed() -> Result<()> {
    let limit = 6 << 20;
    let mut cmark = Sandbox::with_limits(Limits::new().memory(limit))?;
    let mut total = 0;
    while total < 2 * limit {
        total += cmark.markdown_to_html(TEXT, 0)?.len().max(1000);
    }
    assert!(cmark.fault().is_none());
    Ok(())
}
