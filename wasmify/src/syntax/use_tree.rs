//! Flattens the tree of a `use` item.

use syn::UseTree;

/// The name that an import binds, which a glob lacks, and its path. Raw identifiers keep their `r#`.
pub type Leaf = (Option<String>, Vec<String>);

pub fn leaves(tree: &UseTree) -> Vec<Leaf> {
    let mut found = Vec::new();
    walk(tree, Vec::new(), &mut found);
    found
}

fn walk(tree: &UseTree, mut path: Vec<String>, found: &mut Vec<Leaf>) {
    let (last, name) = match tree {
        UseTree::Path(it) => {
            path.push(it.ident.to_string());
            return walk(&it.tree, path, found);
        }
        UseTree::Group(it) => {
            return it.items.iter().for_each(|it| walk(it, path.clone(), found));
        }
        UseTree::Glob(_) => return found.push((None, path)),
        UseTree::Name(it) => (&it.ident, None),
        UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
    };
    if last != "self" || path.is_empty() {
        path.push(last.to_string());
    }
    found.push((name.or_else(|| path.last().cloned()), path));
}
