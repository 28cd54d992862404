//! Checks a method that runs a whole input through a streaming interface.

use super::model::{Arg, GuestExpr, Method, MethodChecker, Returns, Stream, StreamCall, Variable};
use super::operand::at_key;
use crate::contract::checker::Checked;
use crate::interface::{Scalar, Type};
use crate::recipe;

impl MethodChecker<'_> {
    pub(super) fn stream(&mut self, name: &str, entry: &recipe::Stream) -> Checked<Stream> {
        let position = |function: &str| {
            let found =
                self.contract.methods.iter().position(|method| method.function.name == function);
            found.ok_or_else(|| format!("`{function}` needs an entry under `functions`"))
        };
        let (open_at, step_at) = (position(&entry.open)?, position(&entry.step)?);
        let (open, step) = (&self.contract.methods[open_at], &self.contract.methods[step_at]);

        let opens =
            matches!(open.returns, Returns::Nothing | Returns::Handle { optional: false, .. })
                && open.args.iter().all(|arg| {
                    matches!(arg, Arg::Plain | Arg::Fixed(_) | Arg::NewHandle(_) | Arg::Init(_))
                });
        let Some(handle) = open.new_handle().filter(|_| opens) else {
            return Err(format!(
                "`{}` must take only plain values, and give only a handle",
                entry.open
            ));
        };
        let (open_values, step_values) = (self.values(open, entry)?, self.values(step, entry)?);
        let (mut handles, mut arrays) = (0, 0);
        let bytes = Type::Scalar(Scalar::U8);
        for ((param, arg), value) in step.params().zip(&step_values) {
            match arg {
                Arg::Handle { handle: own, optional: false, .. } if *own == handle => handles += 1,
                Arg::Stream { handle: own, input, output, .. }
                    if own.is_none_or(|own| own == handle) =>
                {
                    handles += usize::from(own.is_some());
                    arrays += usize::from(input.is_some()) + usize::from(output.is_some());
                }
                Arg::Input { element, kept_by: None, .. } | Arg::Output { element, .. }
                    if *element == bytes =>
                {
                    arrays += 1
                }
                Arg::Fixed(_) | Arg::Length(_) => {}
                Arg::Plain if value.is_some() => {}
                _ => return Err(format!("`{}` of `{}` needs a value", param.name, entry.step)),
            }
        }
        if (handles, arrays) != (1, 2) || !step.is_step(self.interface) {
            return Err(format!(
                "`{}` must step the handle from an input to an output",
                entry.step
            ));
        }
        let params = || open.params().chain(step.params());
        let takes =
            |key: &str| params().any(|(it, arg)| matches!(arg, Arg::Plain) && it.name == key);
        if let Some(key) = entry.values.keys().find(|key| !takes(key)) {
            return Err(format!("values.{key}: neither function takes a plain value of this name"));
        }

        let status = [("return".to_owned(), Variable::Return, step.signature.result.clone())];
        let input = [("input".to_owned(), Variable::Input, Type::Scalar(Scalar::Size))];
        let ended = self.integer("ended", &entry.ended, &status)?;
        let bound = self.optional_integer("bound", &entry.bound, &input)?;
        self.claim(name, false)?;
        let open = StreamCall { method: open_at, values: open_values };
        let step = StreamCall { method: step_at, values: step_values };
        let concatenated = entry.concatenated;
        Ok(Stream { name: name.to_owned(), open, step, ended, bound, concatenated })
    }

    fn values(
        &self,
        method: &Method<'_>,
        entry: &recipe::Stream,
    ) -> Checked<Vec<Option<GuestExpr>>> {
        let values = method.params().map(|(param, arg)| {
            let key = format!("values.{}", param.name);
            let value = entry.values.get(&param.name).filter(|_| matches!(arg, Arg::Plain));
            value.map(|it| at_key(&key, it, self.passed(&it.term, &[], &param.ty))).transpose()
        });
        values.collect()
    }
}
