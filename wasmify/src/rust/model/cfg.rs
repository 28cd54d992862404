//! Which `#[cfg]` conditions hold on the host.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use cfg_expr::{Expression, Predicate};
use quote::ToTokens;
use syn::{Attribute, Meta};

use crate::syntax::arguments;

/// Conditions as rustc prints them: `unix`, `feature="std"`.
#[derive(Clone)]
pub struct Cfg(Vec<Expression>);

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
        Ok(Cfg(String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect()))
    }

    pub fn with(mut self, condition: &str, holds: bool) -> Cfg {
        self.0.retain(|it| it.original() != condition);
        self.0.extend(parse(condition).filter(|_| holds));
        self
    }

    pub fn with_features(&self, features: &[String]) -> Cfg {
        let features = features.iter().filter_map(|feature| parse(&format!("feature={feature:?}")));
        Cfg(self.0.iter().cloned().chain(features).collect())
    }

    /// The conditions that name the operating system, as `--cfg` takes them.
    pub fn platform(&self) -> impl Iterator<Item = String> {
        let all = self.0.iter().map(|it| it.original().replace("TARGET_", "target_"));
        let keys = ["unix", "windows", "target_env", "target_family", "target_os", "target_vendor"];
        all.filter(move |it| keys.contains(&it.split('=').next().unwrap_or_default()))
    }

    pub fn active(&self, attrs: &[Attribute]) -> Active {
        let holds = |test| {
            attrs.iter().all(|attr| match attr.path().segments.last() {
                Some(last) if last.ident == "test" => test,
                Some(last) if last.ident == "cfg" => attr
                    .meta
                    .require_list()
                    .is_ok_and(|it| self.holds(&format!("all({})", it.tokens), test)),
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
                Some((condition, rest))
                    if self.holds(&condition.to_token_stream().to_string(), false) =>
                {
                    rest.to_vec()
                }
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

    /// Evaluates a condition such as `all(unix, test)`. One that does not parse does not hold.
    pub fn holds(&self, condition: &str, test: bool) -> bool {
        let is_set = |predicate: &Predicate| match predicate {
            Predicate::Test => test,
            Predicate::Flag("true") => true,
            _ => self.0.iter().flat_map(Expression::predicates).any(|it| it == *predicate),
        };
        parse(condition).is_some_and(|condition| condition.eval(is_set))
    }
}

/// cfg-expr refuses the `target_` keys that it does not know, and rustc keeps gaining them. In
/// upper case, it takes each for an ordinary key.
fn parse(condition: &str) -> Option<Expression> {
    Expression::parse(&condition.replace("target_", "TARGET_")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_evaluated_as_rustc_does() {
        let printed = ["unix", "target_os=\"linux\"", "target_thread_local", "debug_assertions"];
        let cfg = Cfg(printed.into_iter().filter_map(parse).collect());
        let cfg = cfg.with("debug_assertions", false).with_features(&["a-b".to_owned()]);
        for (condition, expected) in [
            ("all(unix, target_os = \"linux\", feature = \"a-b\",)", [true, true]),
            ("any(windows, debug_assertions, feature = \"c\")", [false, false]),
            ("all(target_thread_local, not(target_future = \"x\"))", [true, true]),
            ("any(all(not(unix), docsrs), all(test, any(unix,),), windows)", [false, true]),
            ("not(any(test, miri))", [true, false]),
            ("any()", [false, false]),
            ("not(any())", [true, true]),
            ("all()", [true, true]),
            ("all(true, not(false))", [true, true]),
        ] {
            let tokens: proc_macro2::TokenStream = condition.parse().unwrap();
            let Active { normal, test } = cfg.active(&[syn::parse_quote!(#[cfg(#tokens)])]);
            assert_eq!([normal, test], expected, "{condition}");
        }
    }
}
