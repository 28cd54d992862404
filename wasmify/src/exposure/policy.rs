//! The part of `wasmify check` that enforces `[policy]`.

use std::path::Path;

use anyhow::Result;

use super::{Library, survey};
use crate::config::{Config, Rule};
use crate::console;
use crate::output::freshness::Findings;
use crate::project::Project;
use crate::project::program::{self, Program};
use crate::rust::model::Model;
use crate::source::name::fold;

pub fn check(root: &Path, config: &Config, findings: &mut Findings) -> Result<()> {
    if config.policy.unsandboxed_c == Rule::Allow {
        return Ok(());
    }
    let mut exposed = Vec::<Library>::new();
    // A feature may be what puts a function in a sandbox, so the default ones are looked at too.
    for options in [config.target_options(), config.widest_options()] {
        let model = Model::new(Project::load(root, &options)?)?;
        for library in survey(model, &Program::of(model.project, &options)?, config)?.libraries {
            if !library.is_sandboxed()
                && exposed.iter().all(|it| it.package.id != library.package.id)
            {
                exposed.push(library);
            }
        }
    }

    let (allowed, denied): (Vec<_>, Vec<_>) = exposed.iter().partition(|it| {
        config.policy.allow.iter().any(|name| fold(name) == fold(&it.package.name))
    });
    for name in &config.policy.allow {
        if allowed.iter().all(|it| fold(name) != fold(&it.package.name)) {
            console::warn(format_args!(
                "[policy] allows `{name}`, which has no C outside a sandbox"
            ));
        }
    }
    if denied.is_empty() {
        let names: Vec<_> = allowed.iter().map(|it| it.package.name.as_str()).collect();
        let but = if names.is_empty() {
            String::new()
        } else {
            format!(" but that of {}", names.join(", "))
        };
        findings.sandboxed.push(format!("no C runs outside a sandbox{but}"));
    }
    for library in denied {
        findings.problems.push(format!(
            "the C of {} runs outside a sandbox: {}\n  {}, or add it to `allow` under [policy]",
            library.title(),
            program::shown(&library.path),
            library.advice(3)
        ));
    }
    Ok(())
}
