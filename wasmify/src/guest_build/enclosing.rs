//! Finds the C function that a compiler's error lies in, which clang does not say.

use std::path::Path;

use crate::files::read_lossy;

/// `error` is `FILE:LINE:COLUMN: error: ...`, with FILE absolute or relative to `root`.
pub fn function(error: &str, root: &Path) -> Option<String> {
    let mut place = error.trim_start().split_once(": error: ")?.0.rsplitn(3, ':').skip(1);
    let (line, file) = (place.next()?.parse().ok()?, place.next()?);
    at_line(&read_lossy(&root.join(file)), line).map(str::to_owned)
}

/// The name of the function that holds a line. This relies on the usual layout, in which a
/// definition starts and ends in the first column.
fn at_line(source: &str, line: usize) -> Option<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let above: Vec<_> = source.lines().take(line).collect();
    let starts = |text: &&str| text.starts_with(is_word) && text.contains('(');
    let at = above.iter().rposition(|text| starts(text) || text.starts_with('}'))?;
    let (head, rest) = (above[at].trim_end(), &above[at + 1..]);
    let ended = head.ends_with(';') || head.ends_with('}') && !rest.is_empty();
    let before_brackets = head.match_indices('(').map(|(end, _)| head[..end].trim_end());
    let mut names = before_brackets.filter_map(|text| text.rsplit(|c| !is_word(c)).next());
    names.find(|name| !name.is_empty() && *name != "__attribute__").filter(|_| !ended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_belongs_to_the_definition_above_it() {
        let source = "int one(void) { return 1; }\n  a;\n\
            __attribute__((cold)) static char *two (int (*f)(int))\n{\n#if X\n  b();\n}\n  c;\n\
            asm(\"nop\");";
        assert_eq!(
            [1, 2, 6, 8, 9].map(|line| at_line(source, line)),
            [Some("one"), None, Some("two"), None, None]
        );
    }
}
