//! tree-sitter with three grammars, two of which have a scanner of their own.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::thread;

use tree_sitter::{
    InputEdit, Language, Node, ParseOptions, Parser, Point, Query, QueryCursor, QueryCursorOptions,
    StreamingIterator, Tree,
};

use crate::show;

pub fn parser(language: &Language) -> Parser {
    let mut parser = Parser::new();
    parser.set_language(language).unwrap();
    parser
}

pub fn run() {
    let json =
        format!("[{}0]", r#"{"näme": "😀 é", "list": [1, 2.5e3, true, null]}, "#.repeat(300));
    let indented: String = (0..40)
        .map(|depth| format!("{}if x{depth} < f\"{{y}}😀\":\n", " ".repeat(depth)))
        .collect();
    let python = format!("{indented}{}pass\ndef broken(:\n", " ".repeat(40)).repeat(6);
    let rust = include_str!("syntax.rs").to_owned();
    let all = [
        (tree_sitter_json::LANGUAGE, tree_sitter_json::HIGHLIGHTS_QUERY, json),
        (tree_sitter_python::LANGUAGE, tree_sitter_python::HIGHLIGHTS_QUERY, python),
        (tree_sitter_rust::LANGUAGE, tree_sitter_rust::HIGHLIGHTS_QUERY, rust),
    ];
    for (language, query, text) in all {
        let language = language.into();
        describe(&language);
        let tree = parser(&language).parse(&text, None).unwrap();
        show("tree", (tree.root_node().to_sexp(), tree.included_ranges(), tree.language().name()));
        show("walk", walk(&tree));
        parse_in_other_ways(&language, &text);
        edit(&language, &tree, &text);
        search(&language, query, &text);
    }
}

fn describe(language: &Language) {
    let kinds = (0..language.node_kind_count() as u16)
        .map(|id| (language.node_kind_for_id(id), language.node_kind_is_named(id)));
    show(
        "kinds",
        (
            language.abi_version(),
            language.metadata().map(|it| it.minor_version),
            kinds.collect::<Vec<_>>(),
        ),
    );
    show(
        "supertypes",
        language
            .supertypes()
            .iter()
            .map(|it| language.subtypes_for_supertype(*it))
            .collect::<Vec<_>>(),
    );
    show(
        "ids",
        (
            language.id_for_node_kind("string", true),
            language.field_id_for_name("value"),
            language.field_name_for_id(1),
        ),
    );
    show(
        "lookahead",
        language.lookahead_iterator(1).unwrap().iter_names().map(str::to_owned).collect::<Vec<_>>(),
    );
}

fn walk(tree: &Tree) -> Vec<String> {
    let (mut cursor, mut seen) = (tree.walk(), Vec::new());
    loop {
        let node = cursor.node();
        let (around, field) =
            ([node.parent(), node.prev_sibling(), node.named_child(0)], cursor.field_name());
        seen.push(format!(
            "{node:?} {:?} {field:?} {around:?} {} {}",
            node.byte_range(),
            node.has_error(),
            cursor.clone().depth()
        ));
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return seen;
                }
            }
        }
    }
}

fn parse_in_other_ways(language: &Language, text: &str) {
    let (mut parser, log) = (parser(language), Arc::new(Mutex::new(Vec::new())));
    let wide: Vec<_> = text.encode_utf16().collect();
    show("UTF-16", walk(&parser.parse_utf16_le(&wide, None).unwrap()));
    let mut pieces = |at: usize, _| &text.as_bytes()[at.min(text.len())..(at + 7).min(text.len())];
    let mut stop = |state: &tree_sitter::ParseState| match state.current_byte_offset() {
        ..1000 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut stop);
    show("stopped", parser.parse_with_options(&mut pieces, None, Some(options)));
    show(
        "resumed",
        parser.parse_with_options(&mut pieces, None, None).unwrap().root_node().to_sexp(),
    );

    let lines = log.clone();
    parser.set_logger(Some(Box::new(move |_, line| lines.lock().unwrap().push(line.to_owned()))));
    let range = tree_sitter::Range {
        start_byte: 1,
        end_byte: 9,
        start_point: Point::new(0, 1),
        end_point: Point::new(0, 9),
    };
    parser.set_included_ranges(&[range]).unwrap();
    show("range", (parser.parse(text, None), parser.included_ranges()));
    drop(parser);
    show("log", Arc::into_inner(log));
}

/// Each parser has a sandbox of its own, and these trees meet.
fn edit(language: &Language, tree: &Tree, text: &str) {
    let (mut old, changed, start) = (tree.clone(), format!("7\n{text}"), Point::new(0, 0));
    let (start_position, old_end_position, new_end_position) = (start, start, Point::new(1, 0));
    old.edit(&InputEdit {
        start_byte: 0,
        old_end_byte: 0,
        new_end_byte: 2,
        start_position,
        old_end_position,
        new_end_position,
    });
    for new in [Some(&old), None].map(|old| parser(language).parse(&changed, old).unwrap()) {
        show("changed", (old.changed_ranges(&new).collect::<Vec<_>>(), new.root_node().to_sexp()));
        let mut cursor = old.walk();
        cursor.reset(new.root_node());
        show("moved", (cursor.goto_last_child(), cursor.node(), cursor.node() == old.root_node()));
        cursor.reset_to(&old.walk());
        show("moved back", cursor.node() == old.root_node());
    }
}

fn search(language: &Language, source: &str, text: &str) {
    let mut query = Query::new(language, source).unwrap();
    show(
        "query",
        (
            query.capture_names(),
            query.deep_clone().pattern_count(),
            Query::new(language, "(nothing) @it").err(),
        ),
    );
    let captures = |cursor: &mut QueryCursor, query: &Query, root: Node| {
        let found = cursor.captures(query, root, text.as_bytes());
        found
            .map_deref(|(it, at)| (it.pattern_index, it.captures()[*at].node.byte_range()))
            .collect::<Vec<_>>()
    };
    let in_new_tree = |cursor: &mut _, query: &_| {
        captures(cursor, query, parser(language).parse(text, None).unwrap().root_node())
    };
    thread::scope(|scope| {
        let found = [(); 3].map(|()| scope.spawn(|| in_new_tree(&mut QueryCursor::new(), &query)));
        found.into_iter().for_each(|it| show("captures", it.join().unwrap()));
    });
    let mut cursor = QueryCursor::new();
    cursor.set_byte_range(100..900);
    show("in a range", in_new_tree(&mut cursor, &query));
    query.disable_capture("string");
    show("without strings", in_new_tree(&mut cursor, &query));

    let (tree, mut calls) = (parser(language).parse(text, None).unwrap(), 0);
    let mut stop = |_: &tree_sitter::QueryCursorState| {
        calls += 1;
        if calls < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = QueryCursorOptions::new().progress_callback(&mut stop);
    show(
        "stopped",
        QueryCursor::new()
            .matches_with_options(&query, tree.root_node(), text.as_bytes(), options)
            .count(),
    );
}
