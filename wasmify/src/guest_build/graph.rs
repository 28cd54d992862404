//! The crates that a guest is built from.

use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::{DependencyKind, Metadata, Node, Package, Target};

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
        let dependency = node(&self.metadata, id)?.deps.iter().find(|dependency| {
            dependency.name == name
                && dependency.dep_kinds.iter().any(|kind| kind.kind == DependencyKind::Normal)
        })?;
        let package = self.package(&dependency.pkg.repr)?;
        (!package.targets.iter().any(Target::is_proc_macro)).then_some(package)
    }

    /// The features that are on in a package.
    pub fn features(&self, package: &Package) -> Vec<String> {
        features(&self.metadata, package)
    }
}

pub fn root(package: &Package) -> &Path {
    package.manifest_path.parent().unwrap_or(&package.manifest_path).as_std_path()
}

pub fn build_script(package: &Package) -> Option<&Path> {
    package.targets.iter().find(|it| it.is_custom_build()).map(|it| it.src_path.as_std_path())
}

/// The features that are on in a package.
pub fn features(metadata: &Metadata, package: &Package) -> Vec<String> {
    let features = node(metadata, &package.id.repr).into_iter().flat_map(|node| &node.features);
    features.map(ToString::to_string).collect()
}

pub fn node<'a>(metadata: &'a Metadata, id: &str) -> Option<&'a Node> {
    metadata.resolve.as_ref()?.nodes.iter().find(|node| node.id.repr == id)
}

pub fn library(package: &Package) -> Option<&cargo_metadata::Target> {
    package.targets.iter().find(|it| {
        it.is_lib() || it.is_rlib() || it.is_cdylib() || it.is_dylib() || it.is_staticlib()
    })
}
