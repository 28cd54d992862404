//! Makes a small -sys crate for a plain folder of C or C++.
//!
//! - `build_system` runs the folder's own, if it has one.
//! - `library_files` chooses the headers to bind and the sources to compile, with the help of
//!   `platforms`. `single_header` adds the source that a header may need.
//! - This file writes the crate.

mod build_system;
mod library_files;
mod platforms;
mod single_header;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use wasmify_wit::recipe::Build;

use self::build_system::{Built, NotConfigured, System};
use self::library_files::LibraryFiles;
use super::header::{HeaderOptions, Headers, Remarks};
use super::script::{self, Parts};
use crate::source::name;
use crate::toolchain::Toolchain;
use crate::{cache, console, files};

/// The file of the crate that has its [`Remarks`].
const REMARKS: &str = "remarks.json";

/// Fails if a header of the library is too large. This reads no file.
pub fn check_sizes(folder: &Path, build: &Build) -> Result<()> {
    let named = build.headers.iter().map(|it| folder.join(it));
    let found = library_files::library_files(folder).into_iter();
    let headers = found.filter(|it| build.headers.is_empty() && library_files::is_header(it));
    named.chain(headers).try_for_each(|it| super::header::check_size(&it))
}

/// Writes the crate into `into`, and only reads `folder`.
pub fn write_crate(folder: &Path, build: &Build, toolchain: &Toolchain, into: &Path) -> Result<()> {
    let own_name = folder.file_name().unwrap_or_default();
    let table = format!(
        "under [recipes.{}.build] in wasmify.toml",
        name::of_folder(&own_name.to_string_lossy())
    );
    let Some(system) = System::of(folder, build) else {
        ensure!(
            build.options.is_empty(),
            "`options` {table} is for a CMakeLists.txt or a `configure` script, and neither is run \
             if the folder has none or the recipe lists `sources`; use `defines` and `flags`"
        );
        return write_with(folder, build, toolchain, into, None, Vec::new());
    };
    let (work, file) = (into.join("system"), system.file());
    let copy = work.join("copy").join(own_name);
    let mut moved = build.clone();
    for path in moved.include.iter_mut().chain(&mut moved.headers).filter(|it| it.starts_with(".."))
    {
        *path = folder.join(&path).display().to_string();
    }
    let error = match system.run([folder, &work, &copy], &moved, toolchain) {
        Ok(mut built) => {
            let names = [(into, "/guest"), (&copy, "/source")];
            built.flags.extend(
                names.map(|(from, to)| format!("-ffile-prefix-map={}={to}", from.display())),
            );
            let [from, to] = [&copy, folder].map(|it| it.display().to_string());
            let written = write_with(&copy, &moved, toolchain, into, Some(built), Vec::new());
            return written.map_err(|error| anyhow!(format!("{error:#}").replace(&from, &to)));
        }
        Err(error) => error,
    };
    let failure = format!(
        "the folder's {file} does not build it for WebAssembly: {error:#}\nGive it `options` {table}, \
         or list `sources` there to build without it."
    );
    // Such a file may be a part of a larger project's, beside sources that need nothing of it.
    ensure!(error.is::<NotConfigured>() && build.options.is_empty(), "{failure}");
    let warning = format!("the sources were compiled as they are, because {failure}");
    write_with(folder, build, toolchain, into, None, vec![warning]).context(failure)
}

/// What a crate that [`write_crate`] has made cannot say in Rust.
pub fn remarks(krate: &Path) -> Result<Remarks> {
    Ok(serde_json::from_slice(&files::read(&krate.join(REMARKS))?)?)
}

fn write_with(
    folder: &Path,
    build: &Build,
    toolchain: &Toolchain,
    into: &Path,
    built: Option<Built>,
    mut warnings: Vec<String>,
) -> Result<()> {
    let has_system = built.is_some();
    let built = built.unwrap_or_default();
    let library = LibraryFiles::of(folder, build, &built.headers)?;
    let generated = built.headers.iter().filter(|it| !it.starts_with(folder));
    let search =
        library.search.iter().map(PathBuf::as_path).chain(generated.filter_map(|it| it.parent()));
    let options = HeaderOptions {
        toolchain,
        build,
        root: folder,
        search: search.map(Path::to_owned).collect(),
        first: built.search.clone(),
        flags: built.flags.clone(),
    };
    let (headers, left_out) = open_headers(&library, &options)?;
    if !left_out.is_empty() {
        warnings.push(format!(
            "some headers do not compile after the others, and are not bound: {}. Choose `headers` {}",
            library.list(&left_out),
            library.table()
        ));
    }
    let (mut sources, mut spare) = (library.sources.clone(), library.spare.clone());
    let shown = if has_system {
        Vec::from_iter(built.compiled.iter().filter(|it| library_files::is_source(it)).cloned())
    } else {
        sources.clone()
    };
    if has_system {
        // A header may declare what is in a file that the build system leaves out by default.
        let is_beside =
            |file: &PathBuf| headers.files.iter().any(|it| it.file_stem() == file.file_stem());
        spare = sources.drain(..).filter(|it| !built.known.contains(it) && is_beside(it)).collect();
    }
    let all = [&library.sources[..], &library.spare].concat();
    let units =
        single_header::sources(&headers.files, &all, &build.defines, headers.is_cxx(), into)?;
    if all.is_empty() { &mut sources } else { &mut spare }.extend(units);
    let shown = if shown.is_empty() { "no source file".into() } else { library.list(&shown) };
    console::progress(format_args!("Binding {}, with {shown}", library.list(&headers.files)));
    let mut bindings = headers.bind()?;
    bindings.remarks.warnings.extend(warnings);

    let name = library.name();
    let manifest = toml::toml! {
        [package]
        name = name
        version = "0.0.0"
        edition = "2021"
        [lib]
        name = "source"
        [workspace]
    };
    cache::put(&into.join("Cargo.toml"), manifest.to_string())?;
    let rust = format!("#![no_std]\n#![allow(warnings)]\n{}", bindings.rust);
    cache::put(&into.join("src/lib.rs"), rust)?;
    cache::put(&into.join(REMARKS), serde_json::to_vec(&bindings.remarks)?)?;
    let glue = (bindings.needs_glue || all.is_empty()).then_some(&bindings);
    let flags = options.all_flags();
    script::write(into, &Parts { flags, sources, archives: built.archives, spare, glue })
}

/// Returns the headers to bind, and the public ones that do not compile after those.
fn open_headers<'a>(
    library: &LibraryFiles,
    options: &HeaderOptions<'a>,
) -> Result<(Headers<'a>, Vec<PathBuf>)> {
    // Without a C file, only C++ can define what the headers declare, under its mangled names.
    let cxx = !library.sources.is_empty()
        && library.sources.iter().all(|file| library_files::is_cxx(file));
    let open = |files: &[PathBuf]| Headers::open(options, files, cxx);
    let mut further = library.deeper.clone();
    let mut headers = open(&library.headers);
    if let (Err(_), Some(namesake)) = (&headers, &library.namesake) {
        headers = open(std::slice::from_ref(namesake));
        if further.is_empty() {
            further.clone_from(&library.headers);
        }
    }
    let explain = |error| {
        anyhow!(
            "the headers ({}) do not compile for WebAssembly\n{error:#}\nChoose `headers`, \
             `include` and `defines` {}.",
            library.list(&library.headers),
            library.table()
        )
    };
    let (mut headers, error) = match headers {
        Ok(headers) => (headers, None),
        Err(error) if further.is_empty() => return Err(explain(error)),
        Err(error) => (open(&[])?, Some(error)),
    };
    let left_out = headers.add_those_that_compile(&further)?;
    if headers.files.is_empty() {
        let error = error.or_else(|| open(&further).err());
        return Err(explain(error.unwrap_or_else(|| anyhow!("none is public"))));
    }
    Ok((headers, left_out))
}
