//! tree-sitter, with its JavaScript grammar.

use std::sync::LazyLock;

use tree_sitter::{Parser, Query, QueryCursor, StreamingIterator, Tree};
use tree_sitter_javascript::{HIGHLIGHT_QUERY, LANGUAGE};

/// An editor compiles its queries once.
static HIGHLIGHTS: LazyLock<Query> =
    LazyLock::new(|| Query::new(&LANGUAGE.into(), HIGHLIGHT_QUERY).unwrap());

fn tree(source: &[u8]) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&LANGUAGE.into()).unwrap();
    let tree = parser.parse(source, None).unwrap();
    assert!(!tree.root_node().has_error());
    tree
}

/// The kind and the end of each node.
pub fn parse(source: &[u8]) -> Vec<u8> {
    let (tree, mut nodes) = (tree(source), Vec::new());
    let mut cursor = tree.walk();
    loop {
        nodes.extend(cursor.node().kind_id().to_le_bytes());
        nodes.extend((cursor.node().end_byte() as u32).to_le_bytes());
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return nodes;
                }
            }
        }
    }
}

/// The colour and the start of each highlighted node.
pub fn highlight(source: &[u8]) -> Vec<u8> {
    let (tree, mut cursor, mut colours) = (tree(source), QueryCursor::new(), Vec::new());
    let mut captures = cursor.captures(&HIGHLIGHTS, tree.root_node(), source);
    while let Some((found, index)) = captures.next() {
        let capture = found.captures()[*index];
        colours.extend(capture.index.to_le_bytes());
        colours.extend((capture.node.start_byte() as u32).to_le_bytes());
    }
    colours
}
