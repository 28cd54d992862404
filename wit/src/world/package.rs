//! A `wit/` folder, and the choice of a world in it.

use std::path::Path;
use std::{fs, io};

use wit_bindgen_core::wit_parser::{PackageId, Resolve, WorldId};

use super::World;
use crate::File;

/// How wit-bindgen starts the name of the section in which a module says what its world is.
const SECTION: &str = "component-type:";

/// The WIT of a guest, with its dependencies.
pub struct Package {
    resolve: Resolve,
    main: PackageId,
    /// The folder's sources, under `wit/`.
    pub files: Vec<File>,
}

impl Package {
    /// An error has the file, the line and the column.
    pub fn read(folder: &Path) -> Result<Self, String> {
        let mut resolve = Resolve::new();
        let (main, sources) = resolve.push_dir(folder).map_err(|error| {
            let cause = error.root_cause().downcast_ref::<io::Error>();
            if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData) {
                let file = error.chain().rev().nth(1).map(ToString::to_string).unwrap_or_default();
                return format!("{file}: it is not UTF-8, which WIT requires; save it as such");
            }
            // The outer layers only repeat the folder's name.
            let layers = error.chain().map(|layer| format!("{layer}: "));
            let outer: String =
                layers.take_while(|layer| layer.starts_with("failed to ")).collect();
            let text = resolve.render_error(&error);
            text.strip_prefix(&outer).unwrap_or(&text).to_owned()
        })?;
        let mut files = Vec::new();
        for path in sources.paths() {
            let text = fs::read_to_string(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            let relative = path.strip_prefix(folder).unwrap_or(path);
            files.push(File { path: format!("wit/{}", relative.display()), text });
        }
        if resolve.worlds.iter().next().is_none() {
            return Err(format!(
                "{} has no world; add one that exports what the guest implements",
                folder.display()
            ));
        }
        Ok(Self { resolve, main, files })
    }

    /// The package's world, if it has just one.
    pub fn only_world(&self) -> Option<Result<World, String>> {
        let worlds = &self.resolve.packages[self.main].worlds;
        let only = worlds.values().next().filter(|_| worlds.len() == 1);
        only.map(|id| World::new(self.resolve.clone(), *id))
    }

    /// The world that a module with custom sections of these names was built for.
    pub fn world(&self, sections: &[String]) -> Result<World, String> {
        let named = |id: &WorldId| {
            let world = &self.resolve.worlds[*id];
            let Some(package) = world.package else { return false };
            let name = format!(":{}:{}:", self.resolve.packages[package].name, world.name);
            sections.iter().any(|section| section.starts_with(SECTION) && section.contains(&name))
        };
        let all: Vec<_> = self.resolve.worlds.iter().map(|(id, _)| id).collect();
        let names = |ids: &[WorldId]| {
            let names = ids.iter().map(|id| format!("`{}`", self.resolve.worlds[*id].name));
            names.collect::<Vec<_>>().join(", ")
        };
        match *all.iter().copied().filter(named).collect::<Vec<_>>() {
            [id] => World::new(self.resolve.clone(), id),
            [] => Err(format!(
                "the guest implements none of the worlds {}; name one as `world` in \
                 `wit_bindgen::generate!`",
                names(&all)
            )),
            ref several => Err(format!(
                "the guest implements the worlds {}; `include` them in one, and generate that",
                names(several)
            )),
        }
    }
}
