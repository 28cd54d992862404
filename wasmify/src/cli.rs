//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::backend::Backend;

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a C library to WebAssembly and write a safe crate that calls it
    Build(BuildArgs),
    /// Show what a generated crate holds
    Inspect {
        /// A folder that `wasmify build` wrote
        dir: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Sandbox the C of a -sys crate that this cargo project uses, with no change to its code
    Patch(PatchArgs),
    /// Generate all that this project has again, or move some crates to their newest versions
    Update(UpdateArgs),
    /// Exit with 1 if anything that is meant to be sandboxed is not, or is stale
    Check(Proof),
    /// Bring a cargo project in line with the Rust items and crates that its wasmify.toml names
    Init(Proof),
    /// List the C and the `unsafe` code of a cargo project, and what of it is or can be sandboxed
    Audit(AuditArgs),
    /// What the build script of a package with sandboxed items runs
    #[command(hide = true)]
    Script(ScriptArgs),
    /// Check the toolchain, and say how to get what is missing
    Doctor {
        /// Put pinned versions of the missing tools into wasmify's cache
        #[arg(long)]
        install: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the script that completes wasmify's arguments in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Proof {
    /// Do not build the project to see that it links
    #[arg(long)]
    pub no_verify: bool,
}

#[derive(Args)]
pub struct UpdateArgs {
    /// Patched or proxied crates to move, with their wrappers [default: keep all versions]
    #[arg(value_name = "CRATE")]
    pub crates: Vec<String>,
    /// Do not build the project to see that it links
    #[arg(long, requires = "crates")]
    pub no_verify: bool,
}

#[derive(Args)]
pub struct AuditArgs {
    /// List everything, and not only what fits a screen
    #[arg(long)]
    pub all: bool,
    /// Build the project with each entry of wasmify.toml that may work, and change nothing
    #[arg(long = "try", conflicts_with = "apply")]
    pub try_out: bool,
    /// Try each such entry, and keep those with which the project builds
    #[arg(long)]
    pub apply: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// A copy of RustSec's advisory database [default: cargo's advisory-db, if it is there]
    #[arg(long, value_name = "DIR")]
    pub advisories: Option<PathBuf>,
}

#[derive(Args)]
pub struct ScriptArgs {
    pub out: PathBuf,
    pub target: String,
    /// The package's features, as cargo spells them in the names of variables.
    pub features: Vec<String>,
}

#[derive(Args)]
pub struct BuildArgs {
    /// A crate of the registry or a folder [default: all that wasmify.toml lists]
    #[arg(value_name = "CRATE[@VERSION] | PATH")]
    pub source: Option<PathBuf>,
    /// Where to write the crate [default: sandboxes/NAME]
    #[arg(long, value_name = "DIR", requires = "source")]
    pub out: Option<PathBuf>,
    /// Features of the source crate to turn on
    #[arg(long, short = 'F', value_name = "A,B", requires = "source")]
    pub features: Vec<String>,
    /// Turn the source crate's default features off
    #[arg(long, requires = "source")]
    pub no_default_features: bool,
    /// What runs the module [default: as wasmify.toml says, or else cranelift]
    #[arg(long, value_enum)]
    pub backend: Option<Backend>,
    /// Depend on the runtime by version, so that the crate can go to a registry
    #[arg(long, requires = "source")]
    pub publishable: bool,
    /// Where to read recipes and the list of sandboxes [default: ./wasmify.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use exactly the crate versions of the output's guest/Cargo.lock
    #[arg(long)]
    pub locked: bool,
}

#[derive(Args)]
pub struct PatchArgs {
    /// Crates among the project's dependencies [default: all that have a fitting recipe]
    #[arg(value_name = "CRATE[@VERSION]", required_if_eq("undo", "true"))]
    pub crates: Vec<String>,
    #[command(flatten)]
    pub proof: Proof,
    /// What runs the module [default: as wasmify.toml says, or as before, or else cranelift]
    #[arg(long, value_enum, conflicts_with = "undo")]
    pub backend: Option<Backend>,
    /// Take the patch out, and restore the manifest and the lock file
    #[arg(long)]
    pub undo: bool,
    /// Features of the project to build it with, as for cargo
    #[arg(long, short = 'F', value_name = "A,B", conflicts_with = "undo")]
    pub features: Vec<String>,
    /// Turn on all of the project's features
    #[arg(long, conflicts_with = "undo")]
    pub all_features: bool,
    /// Turn the project's default features off
    #[arg(long, conflicts_with = "undo")]
    pub no_default_features: bool,
}

impl PatchArgs {
    pub fn cargo_options(&self) -> Vec<String> {
        let flags = [
            (self.all_features, "--all-features"),
            (self.no_default_features, "--no-default-features"),
        ];
        let flags = flags.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_owned());
        flags.chain(self.features.iter().map(|list| format!("--features={list}"))).collect()
    }
}
