//! The crates that a guest is built from.

use anyhow::{Context, Result};
use cargo_metadata::{DependencyKind, Metadata, Package, Target};

use crate::cargo::metadata;

pub struct Graph {
    metadata: Metadata,
    /// The index of the source crate among the packages.
    source: usize,
}

impl Graph {
    /// Reads the output of `cargo metadata`.
    pub fn parse(json: &str) -> Result<Graph> {
        let metadata = serde_json::from_str(json).context("cannot read cargo's metadata")?;
        let mut graph = Graph { metadata, source: 0 };
        let guest = graph.metadata.root_package().context("the guest is not a package")?;
        let source = graph.dependency(&guest.id.repr, "source");
        let source = graph.metadata.packages.iter().position(|p| Some(p) == source);
        graph.source = source.context("it has no library to bind; name a -sys crate")?;
        Ok(graph)
    }

    pub fn source(&self) -> &Package {
        &self.metadata.packages[self.source]
    }

    pub fn package(&self, id: &str) -> Option<&Package> {
        self.packages().find(|package| package.id.repr == id)
    }

    /// Every package but the guest.
    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        let is_guest = |package: &&Package| self.metadata.workspace_members.contains(&package.id);
        self.metadata.packages.iter().filter(move |package| !is_guest(package))
    }

    /// The packages that cargo reads from a folder rather than from a registry.
    pub fn local(&self) -> impl Iterator<Item = &Package> {
        self.packages().filter(|package| package.source.is_none())
    }

    /// The library that a package's code knows by this name.
    pub fn dependency(&self, id: &str, name: &str) -> Option<&Package> {
        let dependency = metadata::node(&self.metadata, id)?.deps.iter().find(|dependency| {
            dependency.name == name
                && dependency.dep_kinds.iter().any(|kind| kind.kind == DependencyKind::Normal)
        })?;
        let package = self.package(&dependency.pkg.repr)?;
        (!package.targets.iter().any(Target::is_proc_macro)).then_some(package)
    }

    /// The features that are on in a package.
    pub fn features(&self, package: &Package) -> Vec<String> {
        metadata::features(&self.metadata, package)
    }
}
