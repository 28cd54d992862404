//! Questions about the packages that `cargo metadata` describes.

use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, Node, Package, Target};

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

pub fn library(package: &Package) -> Option<&Target> {
    package.targets.iter().find(|it| {
        it.is_lib() || it.is_rlib() || it.is_cdylib() || it.is_dylib() || it.is_staticlib()
    })
}

pub fn required_library(package: &Package) -> Result<&Target> {
    library(package).with_context(|| format!("{} has no library", package.name))
}
