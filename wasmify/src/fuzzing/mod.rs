//! What the fuzz targets `config` and `rewriter` do with an input. `tests` runs the same functions
//! on seeded inputs.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use wasmify_wit::drop_in::{self, Settings};
use wasmify_wit::interface::Interface;
use wasmify_wit::{Contract, safe_crate};

use crate::config::{self, Config};
use crate::{frontend, rewrite};

/// Declarations of every kind, and their recipe.
const SOURCE: &str = include_str!("../../../tests/features/sampler-sys/src/lib.rs");
pub const RECIPE: &str = include_str!("../../../tests/features/wasmify.toml");

struct Sampler;

impl frontend::Crates for Sampler {
    fn expand(&mut self, _: &str) -> anyhow::Result<String> {
        Ok(SOURCE.to_owned())
    }

    fn dependency(&self, _: &str, _: &str) -> Option<String> {
        None
    }

    fn edition(&self, _: &str) -> u32 {
        2024
    }
}

/// Reads a `wasmify.toml`, and generates both kinds of crate if its recipe fits. Says whether it does.
pub fn config(text: &str) -> bool {
    static INTERFACE: LazyLock<Interface> =
        LazyLock::new(|| frontend::read("sampler", &mut Sampler).expect("the sample is valid"));
    let recipe =
        Config::of_text(config::FILE, text).and_then(|config| config.recipe("sampler-sys"));
    let Ok(recipe) = recipe else { return false };
    let parses = |text: &str| drop(syn::parse_file(text).expect("generated code is Rust"));

    let Contract { methods, shims } = Contract::check(&INTERFACE, &recipe);
    if let Ok(shims) = shims {
        parses(&drop_in::generate(&shims, "sampler", "sampler-sys", &Settings::default(), &[]));
    }
    let Ok(methods) = methods else { return false };
    safe_crate::generate(&methods, "sampler", "").iter().for_each(|file| parses(&file.text));
    true
}

/// Rewrites any bytes as a linked module, keeping every other function. Says whether that worked.
pub fn rewriter(wasm: &[u8]) -> bool {
    let payloads = wasmparser::Parser::new(0).parse_all(wasm).map_while(Result::ok);
    let exports = payloads.filter_map(|payload| match payload {
        wasmparser::Payload::ExportSection(exports) => {
            Some(exports.into_iter().map_while(Result::ok))
        }
        _ => None,
    });
    let kept: Vec<_> = exports.flatten().step_by(2).map(|it| (it.name, it.name)).collect();
    let finished = rewrite::Parsed::new(wasm).and_then(|parsed| {
        let _ = rewrite::unusable(&parsed, &kept);
        parsed
            .finish(&kept.iter().map(|(name, _)| (*name).to_owned()).collect(), Default::default())
    });
    match finished {
        Ok(_) => true,
        Err(error) => {
            assert!(!format!("{error:#}").contains("spoilt the module"), "{error:#}");
            false
        }
    }
}
