//! A method that makes several calls on handles of its own.

use quote::format_ident;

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
    let mut whole = Outline {
        name: format_ident!("{}", sequence.name),
        about: format!("Calls {}, in that order.", calls.join(", ")),
        source_docs: String::new(),
        params: Vec::new(),
        results: Vec::new(),
        statements: Vec::new(),
    };
    let mut earlier = Earlier::new();
    for method in &sequence.steps {
        let mut body = Body::new(rust, contract, method, true, Some(earlier));
        let step = body.outline(&sequence.name);
        earlier = Earlier { namer: body.namer, handles: body.handles };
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
        whole.about.extend([" ", Parameter::ABOUT_MAX]);
    }
    whole
}
