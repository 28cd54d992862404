//! Each rule of the checker, with a recipe that keeps it and one that breaks it.

mod expressions;
mod family;
mod keys;
mod library;
mod methods;
mod shims;

use super::Contract;
use crate::recipe::Recipe;

/// The entries that every case can use.
const BASE: &str = r#"
    statuses.negative = { failed = "return < 0", fault = -1 }
    handles.Object = { free = "object_free" }
    handles.Codec = { free = "codec_end", state = "state" }
    structs.Codec.input = { ptr = "next_in", len = "avail_in", total = ["total_in"] }
    structs.Codec.output = { ptr = "next_out", len = "avail_out" }
"#;

fn recipe(text: &str) -> Recipe {
    toml::from_str(&format!("{BASE}{text}")).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[derive(Clone, Copy)]
enum Part {
    Methods,
    Shims,
}

fn problems(part: Part, text: &str) -> Vec<String> {
    let (interface, recipe) = (library::interface(), recipe(text));
    let contract = Contract::check(&interface, &recipe);
    match part {
        Part::Methods => contract.methods.err().unwrap_or_default(),
        Part::Shims => contract.shims.err().unwrap_or_default(),
    }
}

/// Asserts that `text` fits, and that it has the `expected` problem once `good` is replaced by
/// `bad`.
#[track_caller]
fn rules(part: Part, text: &str, cases: &[(&str, &str, &str)]) {
    assert_eq!(problems(part, text), [""; 0]);
    for (good, bad, expected) in cases {
        assert!(text.contains(good), "the recipe has no `{good}`");
        let problems = problems(part, &text.replacen(good, bad, 1));
        assert!(problems.iter().any(|it| it.contains(expected)), "with `{bad}`: {problems:?}");
    }
}
