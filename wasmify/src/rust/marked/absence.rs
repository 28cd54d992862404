//! Keeps the user's own marked code from getting another answer than on the host without a word.
//!
//! Its `cfg` names the host's platform. The guest's standard library deprecates what cannot give the
//! host's answer, and the compiler's warning of each use becomes an error here.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};

use super::sites::Kind;
use super::{Plan, slice};
use crate::config::Options;
use crate::rust::model::reach::Unit;
use crate::rust::model::{Crate, range_of};
use crate::toolchain::ABSENT;

/// A use of something that a sandbox lacks.
struct Use<'a> {
    item: &'a str,
    absent: &'a str,
    path: &'a str,
    line: usize,
}

impl Plan {
    /// The arguments for rustc with which the guest's copy of a crate is compiled.
    pub(super) fn flags(&self, krate: &Crate) -> Vec<String> {
        if !krate.model.project.is_member(krate.package) {
            return Vec::new();
        }
        let platform = krate.cfg.platform().filter(|_| self.has_platform());
        let platform = platform.map(|condition| format!("--cfg={condition}"));
        platform.chain(["--force-warn=deprecated".to_owned()]).collect()
    }

    fn has_platform(&self) -> bool {
        !self.library.sandboxes.iter().any(|it| goes_without(&it.options, "platform"))
    }

    /// Adds a way out to the compiler's errors, if the host's platform may have caused them.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let text = format!("{error:#}");
        let signs = ["unix", "linux", "defined multiple times"];
        if !self.has_platform() || !signs.iter().any(|it| text.contains(it)) {
            return error;
        }
        anyhow::anyhow!(
            "{text}\nIn marked code, `cfg` names the host's platform, whose own interfaces a sandbox \
             lacks. Add `without(platform)` to a `#[sandbox]` to compile what is there for WebAssembly."
        )
    }

    /// Fails for each use in the compiler's `warnings` that its sandbox has no option for.
    pub fn check_absences(&self, warnings: &str) -> Result<()> {
        let (uses, mut errors) =
            (Vec::from_iter(warnings.split("warning: ").filter_map(Use::parse)), BTreeSet::new());
        for (index, sandbox) in
            self.library.sandboxes.iter().enumerate().filter(|_| !uses.is_empty())
        {
            let code = self.code_of(index);
            for found in uses.iter().filter(|it| !goes_without(&sandbox.options, it.absent)) {
                let line = code.iter().find_map(|(unit, range)| found.text_in(*unit, range));
                if let Some(advice) = line.and_then(|text| found.advice(text, &sandbox.options)) {
                    errors.insert((found.path, found.line, format!("`{}` {advice}", found.item)));
                }
            }
        }
        let errors = errors.iter().map(|(path, line, text)| format!("\n{path}:{line}: {text}"));
        let errors: String = errors.collect();
        ensure!(errors.is_empty(), "it would not get the answers that it gets on the host{errors}");
        Ok(())
    }

    /// The stretches of source that a sandbox reaches.
    fn code_of(&self, sandbox: usize) -> Vec<(Unit, Range<usize>)> {
        let home = |member: &super::Member| member.call.as_ref().map(|call| call.sandbox);
        let others = self.bodies(|member| home(member).is_some_and(|it| it != sandbox));
        let units = self.reach(Some(&others), |member| home(member) == Some(sandbox)).units;
        let is_others = |unit: &Unit| {
            self.members.iter().any(|it| {
                it.unit == *unit
                    && self.sites[it.site].is(*unit)
                    && home(it).is_some_and(|it| it != sandbox)
            })
        };
        let whole =
            units.into_iter().filter(|it| !is_others(it)).filter_map(|unit @ (def, member)| {
                let holds_others = matches!(def.item, syn::Item::Impl(_) | syn::Item::Mod(_));
                let range = def.member(member).map(range_of);
                Some((unit, range.or((!holds_others).then(|| def.range.clone()))?))
            });
        let sites = self
            .members
            .iter()
            .filter(|it| home(it) == Some(sandbox))
            .map(|it| &self.sites[it.site]);
        let inner = sites.filter(|site| !matches!(site.kind, Kind::Unit));
        whole
            .chain(
                inner.flat_map(|site| slice::parts_of(site).into_iter().map(|it| (site.unit, it))),
            )
            .collect()
    }
}

fn goes_without(options: &Options, absent: &str) -> bool {
    options.without.iter().any(|it| it == absent)
}

impl<'a> Use<'a> {
    fn parse(warning: &'a str) -> Option<Self> {
        let (message, rest) = warning.split_once('\n')?;
        let (item, absent) = (message.split('`').nth(1)?, message.split_once(ABSENT)?.1);
        let mut place = rest.lines().next()?.split_once("--> ")?.1.rsplitn(3, ':').skip(1);
        let (line, path) = (place.next()?.parse().ok()?, place.next()?);
        Some(Use { item, absent, path, line })
    }

    /// The source from the start of its line on, if that is in this stretch of an item.
    fn text_in(&self, (def, _): Unit, range: &Range<usize>) -> Option<&'static str> {
        let file = &def.0.files[def.file()];
        let is_in = file.path == Path::new(self.path)
            && (file.line_of(range.start)..=file.line_of(range.end)).contains(&self.line);
        let before =
            || file.text.split_inclusive('\n').take(self.line - 1).map(str::len).sum::<usize>();
        is_in.then(|| &file.text[before()..])
    }

    /// What to do about it, unless the sandbox has a grant for it.
    fn advice(&self, text: &str, options: &Options) -> Option<String> {
        let absent = self.absent;
        let function = self.item.rsplit("::").next().filter(|it| ["var", "var_os"].contains(it));
        let Some(function) = function else {
            return Some(format!(
                "does not work as on the host, since {ABSENT}{absent}; do this on the host and pass the result, or add `without({absent})` to the `#[sandbox]` if the code copes with that"
            ));
        };
        let (call, end) = (format!("{function}("), text.find('\n').unwrap_or(text.len()));
        let arguments =
            text[..end].match_indices(&call).map(|(at, _)| text[at + call.len()..].trim_start());
        let names: Vec<_> =
            arguments.filter_map(|it| Some(it.strip_prefix('"')?.split_once('"')?.0)).collect();
        let missing = names.iter().find(|name| !options.env.iter().any(|it| it == *name));
        let name = missing.copied().or(options.env.is_empty().then_some("NAME"))?;
        Some(format!(
            "finds only the variables that are granted; add `env({name:?})` to the `#[sandbox]`"
        ))
    }
}
