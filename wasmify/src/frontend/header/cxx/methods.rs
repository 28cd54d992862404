//! The entries of a recipe that give a thunk with sequences a method on Rust's own types.

use heck::ToSnakeCase;
use toml::Table;

use super::source::{Role, Source};

/// Returns each entry with its key. The names are those that Rust has. Text
/// that is handed back need not be UTF-8, so such a thunk also gets a method that gives bytes.
pub fn entries(source: &Source, name: &str, params: &[String]) -> Vec<(String, toml::Value)> {
    let roles = || source.roles.iter().chain([&source.returned]);
    if !roles().any(|role| matches!(role, Role::Input | Role::Given(_)))
        || params.len() != source.roles.len()
    {
        return Vec::new();
    }
    let mut entries = vec![(name.to_owned(), entry(source, params, "string").into())];
    if roles().any(|role| *role == Role::Given(true)) {
        let mut bytes = entry(source, params, "array");
        bytes.insert("calls".to_owned(), name.into());
        entries.push((format!("{}_bytes", name.to_snake_case()), bytes.into()));
    }
    entries
}

fn entry(source: &Source, params: &[String], text: &str) -> Table {
    let copy = |is_text: bool, len: &String| with_length(if is_text { text } else { "array" }, len);
    let (mut args, mut gives) = (Table::new(), Vec::new());
    for (at, (role, name)) in source.roles.iter().zip(params).enumerate() {
        let annotation = match *role {
            Role::Number | Role::Length => continue,
            Role::Plain => "plain".into(),
            Role::Input => with_length("input", &params[at + 1]).into(),
            Role::GivenLength => "scratch".into(),
            Role::Given(is_text) => {
                let mut given = copy(is_text, &params[at + 1]);
                given.insert("value".to_owned(), name.clone().into());
                gives.push(toml::Value::from(given));
                "scratch".into()
            }
        };
        args.insert(name.clone(), annotation);
    }
    let returns: Option<toml::Value> = match (source.returned, params.last()) {
        (Role::Given(is_text), Some(len)) => Some(copy(is_text, len).into()),
        (Role::Plain, _) => Some("plain".into()),
        _ => None,
    };
    let keys = [("args", args.into()), ("gives", gives.into())]
        .into_iter()
        .chain(returns.map(|it| ("returns", it)));
    keys.map(|(key, value)| (key.to_owned(), value)).collect()
}

fn with_length(role: &str, len: &str) -> Table {
    [("is", role), ("len", len)]
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.into()))
        .collect()
}
