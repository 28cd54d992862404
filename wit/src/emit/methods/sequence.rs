//! A method that makes several calls on handles of its own.

use super::body::{Body, Earlier};
use super::outline::{Outline, Outside, Parameter};
use crate::contract::methods::{MethodContract, Sequence};
use crate::emit::rust_names::RustNames;

pub fn outline(
    rust: &RustNames<'_>,
    contract: &MethodContract<'_>,
    sequence: &Sequence<'_>,
) -> Outline {
    let calls: Vec<_> =
        sequence.steps.iter().map(|step| format!("`{}`", step.function.name)).collect();
    let about = format!("Calls {}, in that order.", calls.join(", "));
    let mut whole = Outline::new(&sequence.name, about, "");
    let mut earlier = Earlier::new();
    for method in &sequence.steps {
        let (step, left) = Body::new(rust, contract, method, true, Some(earlier)).finish();
        earlier = left;
        for param in step.params {
            // The steps share one `max`.
            if !whole.params.iter().any(|other| other.name == param.name) {
                whole.params.push(param);
            }
        }
        whole.results.extend(step.results);
        whole.statements.extend(step.statements);
    }
    whole.params.sort_by_key(|param| match param.outside {
        Outside::Array(_) => 0,
        Outside::Same | Outside::Nothing => 1,
        Outside::Max => 2,
    });
    if whole.params.last().is_some_and(|param| matches!(param.outside, Outside::Max)) {
        whole.note(Parameter::ABOUT_MAX);
    }
    whole
}
