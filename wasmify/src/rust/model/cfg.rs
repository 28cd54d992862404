//! Which `#[cfg]` conditions hold on the host.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Attribute, Meta, Token};

/// Conditions as rustc prints them: `unix`, `feature="std"`.
#[derive(Clone)]
pub struct Cfg(BTreeSet<String>);

/// Whether an item exists. One plan serves a crate's normal build and that of its tests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Active {
    pub normal: bool,
    pub test: bool,
}

impl Active {
    pub const ALWAYS: Active = Active { normal: true, test: true };

    pub fn and(self, other: Active) -> Active {
        Active { normal: self.normal && other.normal, test: self.test && other.test }
    }

    pub fn ever(self) -> bool {
        self.normal || self.test
    }
}

impl Cfg {
    pub fn of_target(target: Option<&str>) -> Result<Cfg> {
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args(["--print", "cfg"]).args(target.into_iter().flat_map(|it| ["--target", it]));
        let output = rustc.output().context("cannot run rustc; see `wasmify doctor`")?;
        ensure!(output.status.success(), "rustc: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Cfg(String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect()))
    }

    pub fn with(mut self, condition: &str, holds: bool) -> Cfg {
        self.0.retain(|it| it != condition);
        self.0.extend(holds.then(|| condition.to_owned()));
        self
    }

    pub fn with_features(&self, features: &[String]) -> Cfg {
        let features = features.iter().map(|feature| format!("feature={feature:?}"));
        Cfg(self.0.iter().cloned().chain(features).collect())
    }

    pub fn active(&self, attrs: &[Attribute]) -> Active {
        let holds = |test| {
            attrs.iter().all(|attr| match attr.path().segments.last() {
                Some(last) if last.ident == "test" => test,
                Some(last) if last.ident == "cfg" => {
                    arguments(&attr.meta).first().is_some_and(|it| self.holds(it, test))
                }
                _ => true,
            })
        };
        Active { normal: holds(false), test: holds(true) }
    }

    /// The attributes that apply, with each `cfg_attr` worked out.
    pub fn applied(&self, attrs: &[Attribute]) -> Vec<Meta> {
        let expand = |attr: &Attribute| match attr.path().is_ident("cfg_attr") {
            false => vec![attr.meta.clone()],
            true => match arguments(&attr.meta).split_first() {
                Some((condition, rest)) if self.holds(condition, false) => rest.to_vec(),
                _ => Vec::new(),
            },
        };
        attrs.iter().flat_map(expand).collect()
    }

    /// The last name of each trait that the attributes derive.
    pub fn derives(&self, attrs: &[Attribute]) -> Vec<String> {
        let lists = self.applied(attrs).into_iter().filter(|meta| meta.path().is_ident("derive"));
        let traits = lists.flat_map(|list| arguments(&list));
        traits.filter_map(|it| Some(it.path().segments.last()?.ident.to_string())).collect()
    }

    pub fn holds(&self, condition: &Meta, test: bool) -> bool {
        let name = condition.path().to_token_stream().to_string();
        let each = || arguments(condition).into_iter().map(|it| self.holds(&it, test));
        match (condition, &*name) {
            (Meta::List(_), "all") => each().all(|holds| holds),
            (Meta::List(_), "any") => each().any(|holds| holds),
            (Meta::List(_), "not") => !each().any(|holds| holds),
            (Meta::NameValue(pair), _) => {
                self.0.contains(&format!("{name}={}", pair.value.to_token_stream()))
            }
            (_, "test") => test,
            _ => self.0.contains(&name),
        }
    }
}

fn arguments(meta: &Meta) -> Vec<Meta> {
    let parse = Punctuated::<Meta, Token![,]>::parse_terminated;
    meta.require_list().and_then(|it| it.parse_args_with(parse)).into_iter().flatten().collect()
}
