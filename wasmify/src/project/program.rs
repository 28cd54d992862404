//! The crates that are linked into a project's programs and libraries.
//!
//! `cargo metadata` lists more: it takes `name?/feature` to turn a dependency on, and mixes the features
//! of tests and build scripts into the program's. `cargo tree` resolves features as a build does.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Result, ensure};
use cargo_metadata::{Package, PackageId};

use super::{Project, vendor};
use crate::cargo;

pub struct Program<'a> {
    /// The project's own packages that are programs, or that no other links.
    pub roots: Vec<&'a Package>,
    edges: BTreeMap<&'a PackageId, Vec<&'a Package>>,
}

/// Packages, each with a shortest chain of dependencies that ends in it.
pub type Paths<'a> = BTreeMap<&'a PackageId, Vec<&'a Package>>;

impl<'a> Program<'a> {
    /// `options` are those that `project` was loaded with. wasmify's runtime is left out: it and its
    /// dependencies are the sandbox's trusted base.
    pub fn of(project: &'a Project, options: &[String]) -> Result<Program<'a>> {
        let mut own = project.own_packages();
        own.retain(|it| !it.targets.iter().any(|target| target.is_proc_macro()));
        let mut args = vec!["tree", "--edges=normal,no-proc-macro", "--prefix=depth"];
        args.extend(own.iter().flat_map(|it| ["--package", &it.id.repr]));
        args.extend(options.iter().map(String::as_str));
        let run = vendor::query(&project.root, &args)?;
        ensure!(run.succeeded, "cargo cannot list the dependencies\n{}", cargo::errors(&run.log));

        let (mut edges, mut chain) = (BTreeMap::<_, Vec<&Package>>::new(), Vec::new());
        for (depth, name, version) in run.stdout.lines().filter_map(parse) {
            chain.resize(depth, None);
            let parent: Option<&Package> = chain.last().copied().flatten();
            let candidates = match parent {
                Some(parent) => project.direct(parent).into_iter().map(|it| it.1).collect(),
                None if depth == 0 => own.clone(),
                None => Vec::new(),
            };
            let is_it = |it: &&Package| it.name == name && it.version.to_string() == version;
            let package = candidates.into_iter().find(is_it);
            // Cargo prints a crate's dependencies only once, which may be below the runtime.
            if let (Some(parent), Some(package)) = (parent, package)
                && name != "wasmify-runtime"
            {
                let known = edges.entry(&parent.id).or_default();
                known.extend(known.iter().all(|it| it.id != package.id).then_some(package));
            }
            chain.push(package);
        }
        let is_linked = |own: &Package| edges.values().flatten().any(|it| it.id == own.id);
        own.retain(|it| it.targets.iter().any(|target| target.is_bin()) || !is_linked(it));
        Ok(Program { roots: own, edges })
    }

    pub fn direct(&self, package: &Package) -> &[&'a Package] {
        self.edges.get(&package.id).map_or(&[], Vec::as_slice)
    }

    /// Every package of the program.
    pub fn all(&self) -> Paths<'a> {
        self.paths(&self.roots, |_, _| true)
    }

    /// The packages that `starts` lead to, through the dependencies that `follows` accepts.
    pub fn paths(
        &self,
        starts: &[&'a Package],
        follows: impl Fn(&Package, &Package) -> bool,
    ) -> Paths<'a> {
        let mut found: Paths = starts.iter().map(|it| (&it.id, vec![*it])).collect();
        let mut pending = VecDeque::from_iter(starts.iter().copied());
        while let Some(from) = pending.pop_front() {
            for &to in self.direct(from) {
                if !found.contains_key(&to.id) && follows(from, to) {
                    found.insert(&to.id, [&found[&from.id][..], &[to]].concat());
                    pending.push_back(to);
                }
            }
        }
        found
    }
}

/// A chain of dependencies, for a message.
pub fn shown(path: &[&Package]) -> String {
    path.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" -> ")
}

/// The depth, the name and the version in a line such as `2libc v0.2.1 (*)`.
fn parse(line: &str) -> Option<(usize, &str, &str)> {
    let (depth, rest) = line.split_at(line.find(|it: char| !it.is_ascii_digit())?);
    let (name, rest) = rest.split_once(" v")?;
    Some((depth.parse().ok()?, name, rest.split(' ').next()?))
}
