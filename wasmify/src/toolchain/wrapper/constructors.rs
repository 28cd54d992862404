//! Keeps the constructors of each object that the link takes from an archive.
//!
//! A native linker runs them even if only dead code refers to the object, which is how libraries
//! force a file that registers itself into the link. wasm-ld drops them unless the object has a live
//! symbol, so the symbol for which it was taken is exported.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use object::read::archive::ArchiveFile;
use wasmparser::{KnownCustom, Linking, Parser, Payload};

/// Reads the table that `--why-extract` prints, and returns the symbols to export. The archives in
/// the toolchain's `store` need none.
pub fn anchors(table: &str, store: &Path) -> Result<Vec<String>> {
    let mut taken: BTreeMap<&str, Vec<(&str, &str)>> = BTreeMap::new();
    for line in table.lines() {
        if let [_, object, symbol] = line.split('\t').collect::<Vec<_>>()[..]
            && let Some((archive, member)) =
                object.strip_suffix(')').and_then(|it| it.rsplit_once('('))
            && !member.ends_with(".rcgu.o")
            && !Path::new(archive).starts_with(store)
        {
            taken.entry(archive).or_default().push((member, symbol));
        }
    }
    let mut symbols = Vec::new();
    for (archive, wanted) in taken {
        let Ok(bytes) = fs::read(archive) else { continue };
        for member in ArchiveFile::parse(&*bytes)?.members().flatten() {
            if member.data(&*bytes).is_ok_and(has_constructors) {
                let own = wanted.iter().filter(|(name, _)| name.as_bytes() == member.name());
                symbols.extend(own.map(|(_, symbol)| (*symbol).to_owned()));
            }
        }
    }
    Ok(symbols)
}

fn has_constructors(object: &[u8]) -> bool {
    Parser::new(0).parse_all(object).map_while(Result::ok).any(|payload| {
        let Payload::CustomSection(section) = payload else { return false };
        let KnownCustom::Linking(parts) = section.as_known() else { return false };
        parts.into_iter().map_while(Result::ok).any(|part| matches!(part, Linking::InitFuncs(_)))
    })
}
