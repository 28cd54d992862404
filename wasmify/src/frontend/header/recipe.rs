//! Binds the headers that a recipe names, beside whatever their crate declares itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wasmify_wit::interface::Interface;
use wasmify_wit::recipe::Build;

use super::{HeaderOptions, Headers, Remarks};
use crate::files::children;
use crate::frontend::script::{self, Parts};
use crate::frontend::{self, Crates};
use crate::toolchain::{TARGET, Toolchain};

/// Reads the crate `id`, whose files are in `root`, with `build.headers` if there are any. The
/// guest's package, in `guest`, gets a build script if they define functions.
pub fn read(
    id: &str,
    crates: &mut dyn Crates,
    root: &Path,
    build: &Build,
    toolchain: &Toolchain,
    guest: &Path,
) -> Result<(Interface, Remarks)> {
    script::remove(guest)?;
    if build.headers.is_empty() {
        return Ok((frontend::read(id, crates)?, Remarks::default()));
    }
    // This runs the crate's build script, which may make some of the headers.
    let declared = crates.expand(id)?;
    let made = made_folders(guest);
    let find = |name: &String| {
        let places = [root].into_iter().chain(made.iter().map(PathBuf::as_path));
        places.map(|folder| folder.join(name)).find(|path| path.is_file()).with_context(|| {
            format!("the recipe's `headers` names `{name}`, which neither the crate nor its build script's output has")
        })
    };
    let files = build.headers.iter().map(find).collect::<Result<Vec<_>>>()?;
    let beside = files.iter().flat_map(|file| file.ancestors().skip(1).take(2));
    let beside = beside.filter(|it| it.starts_with(root));
    let search = beside.map(Path::to_owned).chain(made.iter().cloned()).collect();
    let options =
        HeaderOptions { toolchain, build, root, search, first: Vec::new(), flags: Vec::new() };
    let headers = Headers::open(&options, &files, false).map_err(|error| {
        anyhow::anyhow!(
            "the recipe's `headers` do not compile for WebAssembly\n{error:#}\nThey see the recipe's \
             `include` and `defines`, and not those of the crate's build script."
        )
    })?;
    let bindings = headers.bind()?;
    if bindings.needs_glue {
        let (flags, glue) = (options.all_flags(), Some(&bindings));
        script::write(guest, &Parts { flags, glue, ..Parts::default() })?;
    }
    let text = format!("{declared}\nmod headers {{\n{}}}\n", bindings.rust);
    Ok((frontend::read_expanded(id, &text, crates)?, bindings.remarks))
}

/// Where the build scripts that have run may have put headers.
fn made_folders(guest: &Path) -> Vec<PathBuf> {
    let runs = children(&guest.join("target").join(TARGET).join("release/build"));
    let folders = runs.flat_map(|run| ["out/include", "out/build", "out"].map(|it| run.join(it)));
    let mut folders: Vec<PathBuf> = folders.filter(|folder| folder.is_dir()).collect();
    folders.sort();
    folders
}
