//! Runs bindgen and the survey of C++ in a process of their own, because only the environment can tell
//! them where libclang is, and so that a crash there is an ordinary error.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bindgen::callbacks::{ItemInfo, ItemKind, MacroParsingBehavior, ParseCallbacks};
use serde::{Deserialize, Serialize};

use super::cxx::{self, Declared};

const GENERATE: &str = "__bindgen";
const SURVEY: &str = "__survey";

#[derive(Clone, Deserialize, Serialize)]
pub struct BindgenJob {
    pub header: PathBuf,
    pub args: Vec<String>,
    /// The folders whose declarations are bound.
    pub own: Vec<PathBuf>,
    pub cxx: bool,
    pub extra: ExtraFunctions,
    pub has_own_size_t: bool,
}

/// Which functions bindgen declares besides the ordinary ones. One run gives only one of the two
/// kinds.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum ExtraFunctions {
    /// Inline functions with external linkage.
    Inline,
    Static,
}

/// Does a job if this program was started for that.
pub fn run_as_generator() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    let (subcommand, job) =
        (args.next().filter(|it| it == GENERATE || it == SURVEY)?, args.next()?);
    let generate = || {
        let job: BindgenJob = serde_json::from_slice(&fs::read(job)?)?;
        if subcommand == GENERATE {
            return job.generate();
        }
        let declared = cxx::survey(&job.header, &job.args, &job.own)?;
        Ok(fs::write(job.output(), serde_json::to_vec(&declared)?)?)
    };
    let Err(error) = generate() else { return Some(ExitCode::SUCCESS) };
    eprintln!("{error:#}");
    Some(ExitCode::FAILURE)
}

impl BindgenJob {
    pub fn run(&self, libclang: &Path) -> Result<syn::File> {
        let text = self.in_child(GENERATE, libclang).or_else(|error| {
            // bindgen takes any type of that name for the standard one, even a class's own.
            ensure!(error.to_string().contains("--no-size_t-is-usize"), error);
            BindgenJob { has_own_size_t: true, ..self.clone() }.in_child(GENERATE, libclang)
        });
        syn::parse_file(&text?).context("bindgen wrote invalid Rust")
    }

    pub fn survey(&self, libclang: &Path) -> Result<Declared> {
        Ok(serde_json::from_str(&self.in_child(SURVEY, libclang)?)?)
    }

    fn in_child(&self, subcommand: &str, libclang: &Path) -> Result<String> {
        let job = self.header.with_extension("json");
        fs::write(&job, serde_json::to_vec(self)?)?;
        let mut command = Command::new(env::current_exe()?);
        command.arg(subcommand).arg(job).env_clear().env("LIBCLANG_PATH", libclang);
        command.envs(env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
        let output = command.output().context("cannot start bindgen")?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "bindgen cannot read the headers ({}); give `headers` in the recipe's `build` table a \
             smaller one that declares only what you need\n{}",
            output.status,
            log.trim_end()
        );
        Ok(fs::read_to_string(self.output())?)
    }

    fn output(&self) -> PathBuf {
        self.header.with_extension("rs")
    }

    fn generate(&self) -> Result<()> {
        let mut builder = bindgen::builder()
            .header(self.header.to_string_lossy())
            .clang_args(&self.args)
            .clang_args(["-fparse-all-comments", "-fretain-comments-from-system-headers"])
            .detect_include_paths(false)
            .allowlist_file(literally(&self.header))
            .use_core()
            .size_t_is_usize(!self.has_own_size_t)
            .derive_debug(false)
            .formatter(bindgen::Formatter::None)
            .generate_inline_functions(self.extra == ExtraFunctions::Inline)
            .wrap_static_fns(self.extra == ExtraFunctions::Static)
            .parse_callbacks(Box::new(Callbacks {
                name_symbols: self.extra == ExtraFunctions::Static && !self.cxx,
            }))
            // bindgen's layout tests compare rustc's layouts with clang's. For C++ they fail even
            // on types that are not bound.
            .layout_tests(!self.cxx)
            .prepend_enum_name(false);
        for folder in &self.own {
            builder =
                builder.allowlist_file(format!("{}/.*", literally(folder).trim_end_matches('/')));
        }
        if self.cxx {
            // Scoped enums may share the names of their values.
            builder = builder
                .opaque_type("std::.*")
                .default_enum_style(bindgen::EnumVariation::ModuleConsts);
        }
        Ok(builder.generate()?.write_to_file(self.output())?)
    }
}

/// A pattern that matches only this path.
fn literally(path: &Path) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || c == '/' {
            c.into()
        } else {
            format!("\\x{{{:x}}}", u32::from(c))
        }
    };
    path.to_string_lossy().chars().map(escape).collect()
}

#[derive(Debug)]
struct Callbacks {
    name_symbols: bool,
}

impl ParseCallbacks for Callbacks {
    /// bindgen evaluates macros without their types, so `~0u` would be -1.
    fn will_parse_macro(&self, _: &str) -> MacroParsingBehavior {
        MacroParsingBehavior::Ignore
    }

    /// bindgen writes no wrapper for a function with a link name. It fails on some of those that
    /// it does write.
    fn generated_link_name_override(&self, item: ItemInfo) -> Option<String> {
        (self.name_symbols && matches!(item.kind, ItemKind::Function)).then(|| item.name.to_owned())
    }
}
