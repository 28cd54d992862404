//! Checks a method that makes several calls on handles of its own.

use super::model::{Arg, MethodChecker, Sequence};
use crate::contract::checker::Checked;
use crate::recipe::{self, Term};

impl<'a> MethodChecker<'a> {
    pub(super) fn sequence(
        &mut self,
        name: &str,
        entry: &recipe::Sequence,
    ) -> Checked<Sequence<'a>> {
        let (mut steps, mut made, mut statements) = (Vec::new(), Vec::new(), Vec::new());
        for step in &entry.steps {
            let Term::Name(key) = &step.term else {
                statements.push(step.clone());
                continue;
            };
            let Some(mut function) = self.recipe.functions.get(key).cloned() else {
                return Err(format!("`{key}` needs an entry under `functions`"));
            };
            function.before.splice(..0, statements.drain(..));
            let method =
                self.entry(key, &function).map_err(|problem| format!("{key}: {problem}"))?;
            if method.is_step(self.interface) {
                return Err(format!("`{key}` is the step of a stream"));
            }
            for arg in &method.args {
                if let Arg::Handle { handle, optional, .. } = arg
                    && (*optional || !made.contains(handle))
                {
                    let handle = &self.contract.handles[*handle].name;
                    return Err(format!(
                        "no step before `{key}` makes the `{handle}` that it needs"
                    ));
                }
            }
            made.extend(method.new_handle());
            steps.push(method);
        }
        if steps.is_empty() || !statements.is_empty() {
            return Err("the last step must be a function".to_owned());
        }
        self.claim(name, false)?;
        Ok(Sequence { name: name.to_owned(), steps })
    }
}
