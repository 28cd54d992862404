mod constants;
mod functions;
mod paths;
mod types;

use anyhow::Context;
use wasmify_wit::interface::{Interface, Signature, Struct, Type, TypeKind};

/// Crates that all depend on each other, the first being the source.
struct Sources<'a> {
    crates: &'a [(&'a str, &'a str)],
    edition: u32,
    expanded: Vec<String>,
}

impl super::Crates for Sources<'_> {
    fn expand(&mut self, krate: &str) -> anyhow::Result<String> {
        self.expanded.push(krate.into());
        let found = self.crates.iter().find(|(name, _)| *name == krate);
        found.map(|(_, text)| text.to_string()).context("it does not compile")
    }

    fn dependency(&self, _: &str, name: &str) -> Option<String> {
        (name == "broken" || self.crates.iter().any(|(known, _)| *known == name))
            .then(|| name.into())
    }

    fn edition(&self, _: &str) -> u32 {
        self.edition
    }
}

/// The interface, and the crates that were expanded for it.
fn read_crates(edition: u32, crates: &[(&str, &str)]) -> (Interface, Vec<String>) {
    let mut sources = Sources { crates, edition, expanded: Vec::new() };
    (super::read(crates[0].0, &mut sources).unwrap(), sources.expanded)
}

fn read(source: &str) -> Interface {
    read_crates(2021, &[("root", source)]).0
}

fn show(ty: &Type) -> String {
    match ty {
        Type::Void => "void".into(),
        Type::Scalar(scalar) => format!("{scalar:?}"),
        Type::Pointer(pointer) => {
            let (kind, access) = (
                if pointer.reference { "&" } else { "*" },
                if pointer.mutable { "mut " } else { "" },
            );
            format!("{kind}{access}{}", show(&pointer.to))
        }
        Type::Function(signature) => format!("fn{}", show_signature(signature)),
        Type::Array(element, len) => format!("[{}; {len}]", show(element)),
        Type::Named(name) => name.clone(),
    }
}

fn show_signature(signature: &Signature) -> String {
    let mut params: Vec<String> = signature.params.iter().map(|param| show(&param.ty)).collect();
    params.extend(signature.variadic.then(|| "...".into()));
    format!("({}) {}", params.join(", "), show(&signature.result))
}

/// A function's signature, or the reason why it has none.
fn signature(interface: &Interface, name: &str) -> String {
    interface.function(name).unwrap().signature.as_ref().map_or_else(String::clone, show_signature)
}

fn definition<'a>(interface: &'a Interface, name: &str) -> &'a Struct {
    match &interface.types[name].kind {
        TypeKind::Struct(def) => def,
        other => panic!("{name} is {other:?}"),
    }
}

/// A struct's fields with their offsets, then its size and alignment.
fn layout(interface: &Interface, name: &str) -> String {
    let def = definition(interface, name);
    let layout = interface.struct_layout(def).unwrap();
    let fields = def.fields.iter().zip(layout.offsets);
    let fields: Vec<String> =
        fields.map(|(field, at)| format!("{}: {} @{at}", field.name, show(&field.ty))).collect();
    format!("{} = {}/{}", fields.join(", "), layout.whole.size, layout.whole.align)
}
