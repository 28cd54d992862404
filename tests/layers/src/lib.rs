//! Checks that imports follow the layers that a Markdown page lays down.
//!
//! Under a heading "Layers of `FOLDER`" stands a table whose first column names each file and
//! folder directly in `FOLDER`. A row is a *layer*. A module may import only from the rows above
//! its own. The folder's `lib.rs` or `mod.rs` is in no layer, and a name that it re-exports counts
//! as the module that defines it. Test code is exempt.
//!
//! `modules.rs` reads a crate's source, and `resolve.rs` follows a path through it.

#![forbid(unsafe_code)]

mod modules;
mod resolve;

use std::collections::BTreeMap;
use std::path::Path;

use resolve::Resolver;

/// The layers of one source folder.
pub struct Table {
    /// The folder, relative to the repository's root.
    pub folder: String,
    /// The names in each row, such as `abi.rs` and `interface/`, with the bottom layer first.
    rows: Vec<Vec<String>>,
}

/// Finds the tables of layers in a Markdown page.
pub fn tables(page: &str) -> Vec<Table> {
    let quoted = |text: &str| text.split('`').skip(1).step_by(2).map(String::from).collect();
    let mut tables = Vec::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        let heading = line.strip_prefix('#').and_then(|it| it.split_once("Layers of `"));
        let Some((folder, _)) = heading.and_then(|it| it.1.split_once('`')) else { continue };
        let table = lines.clone().skip_while(|it| !it.starts_with(['|', '#']));
        let cells = table.map_while(|it| it.strip_prefix('|')?.split('|').next());
        let rows = cells.skip(2).map(quoted).collect();
        tables.push(Table { folder: folder.trim_end_matches('/').into(), rows });
    }
    tables
}

/// Returns one message for each place where the source under `root` disagrees with the tables.
pub fn check(root: &Path, tables: &[Table]) -> Vec<String> {
    tables.iter().flat_map(|it| check_table(root, it).unwrap_or_else(|error| vec![error])).collect()
}

fn check_table(root: &Path, table: &Table) -> Result<Vec<String>, String> {
    let folder = &table.folder;
    let (modules, parent) = modules::read_crate(root, Path::new(folder))?;
    let mut problems = Vec::new();

    let mut layers = BTreeMap::new();
    for (layer, row) in table.rows.iter().enumerate() {
        for name in row {
            if !root.join(folder).join(name).exists() {
                problems.push(format!(
                    "{folder}: a row names `{name}`, which does not exist. Correct the row."
                ));
            }
            let module = name.trim_end_matches('/').trim_end_matches(".rs");
            if layers.insert(module, layer).is_some_and(|earlier| earlier != layer) {
                problems.push(format!("{folder}: two rows name `{name}`. Keep one of them."));
            }
        }
    }

    let resolver = Resolver { modules: &modules, parent: &parent };
    for (path, module) in &modules {
        let Some(importer) = resolver.member(path) else { continue };
        let Some(own_layer) = layers.get(importer) else {
            if path.len() == parent.len() + 1 {
                problems.push(format!("{folder}: no row names `{importer}`. Add it to a row."));
            }
            continue;
        };
        for (at, mention) in &module.mentions {
            for imported in resolver.members_reached(path, mention) {
                let position = match layers.get(imported) {
                    Some(layer) if layer > own_layer => "a higher",
                    Some(layer) if layer == own_layer && imported != importer => "the same",
                    _ => continue,
                };
                let problem = format!(
                    "{at}: `{importer}` imports `{imported}`, which is in {position} layer of \
                     `{folder}`. Move what it needs to a lower layer, or have the caller pass it in.",
                );
                if !problems.contains(&problem) {
                    problems.push(problem);
                }
            }
        }
    }
    Ok(problems)
}
