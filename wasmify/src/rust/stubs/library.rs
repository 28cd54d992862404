//! The sandboxes of one crate, and the exports of its guest.

use std::collections::BTreeSet;

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use wasmify_runtime::__private::rust::EXPORTS;

use super::sharing::{self, Export};
use crate::config::Options;
use crate::rust::crossing::Crossing;
use crate::rust::crossing::objects::Object;
use crate::rust::model::Crate;

#[derive(Clone)]
pub struct Sandbox {
    pub name: String,
    pub options: Options,
    /// The exports that it calls in other sandboxes, with the position of each one's sandbox.
    pub callees: BTreeSet<(u32, usize)>,
    deserializes: bool,
}

/// One guest module. Each sandbox is an instance of it.
#[derive(Clone)]
pub struct Library {
    /// The name by which stubs find the library, which is unique in a program.
    symbol: String,
    pub sandboxes: Vec<Sandbox>,
    functions: Vec<Export>,
    pub uses_serde: bool,
}

impl Library {
    pub fn of(krate: &Crate) -> Library {
        let (package, kind) = (krate.package, krate.kind());
        let symbol =
            format!("wasmify.{}.{}.{kind}.{}", package.name, package.version, krate.name());
        Library {
            symbol: symbol.replace(['-', '+'], "_"),
            sandboxes: Vec::new(),
            functions: Vec::new(),
            uses_serde: false,
        }
    }

    /// The position of the sandbox with this name, which is added if it is new.
    pub fn sandbox(&mut self, name: String, options: &Options) -> Result<usize, String> {
        let Some(index) = self.sandboxes.iter().position(|it| it.name == name) else {
            self.sandboxes.push(Sandbox {
                name,
                options: options.clone(),
                callees: BTreeSet::new(),
                deserializes: false,
            });
            return Ok(self.sandboxes.len() - 1);
        };
        let known = &mut self.sandboxes[index].options;
        let differ =
            |old: Option<u32>, new: Option<u32>| old.zip(new).is_some_and(|(old, new)| old != new);
        if known.transient != options.transient
            || differ(known.memory_mib, options.memory_mib)
            || differ(known.deadline_ms, options.deadline_ms)
        {
            return Err(format!(
                "another item gives the sandbox `{name}` other options; make them agree, or give this one a `name` of its own"
            ));
        }
        known.memory_mib = known.memory_mib.or(options.memory_mib);
        known.deadline_ms = known.deadline_ms.or(options.deadline_ms);
        for (known, more) in
            [(&mut known.env, &options.env), (&mut known.without, &options.without)]
        {
            known.extend(more.iter().cloned());
            known.sort();
            known.dedup();
        }
        Ok(index)
    }

    /// Numbers the exports of a function, and returns the first.
    pub fn reserve(&mut self, sandbox: usize, crossing: &Crossing) -> u32 {
        let first = EXPORTS.len() + self.functions.len();
        self.functions.extend(crossing.variants.iter().map(|it| Export::of(sandbox, crossing, it)));
        self.uses_serde |= crossing.objects().any(Object::uses_serde);
        self.sandboxes[sandbox].deserializes |= crossing.objects().any(Object::builds);
        first as u32
    }

    fn exports(&self) -> Vec<String> {
        let own =
            (0..self.functions.len()).map(|index| export_name((EXPORTS.len() + index) as u32));
        EXPORTS.map(str::to_owned).into_iter().chain(own).collect()
    }

    /// The exports that the module must have.
    pub fn needed_exports(&self) -> BTreeSet<String> {
        let deserializes = self.sandboxes.iter().any(|it| it.deserializes);
        self.exports().into_iter().filter(|it| deserializes || !it.ends_with("#turn")).collect()
    }

    /// Whether the sandbox calls another, or another calls it.
    pub fn relays(&self, sandbox: usize) -> bool {
        let mut callees = self.sandboxes.iter().flat_map(|it| &it.callees);
        !self.sandboxes[sandbox].callees.is_empty() || callees.any(|it| it.1 == sandbox)
    }

    /// An expression for one of the sandboxes.
    pub fn find(&self, sandbox: usize) -> TokenStream {
        let (symbol, [index, count]) =
            (&self.symbol, [sandbox, self.sandboxes.len()].map(Literal::usize_unsuffixed));
        quote!(::wasmify_runtime::__sandboxes!(find #symbol [#index of #count]))
    }

    /// The item that [`find`](Self::find) refers to. `code` is an expression for the module, and
    /// `has_state` is whether that has mutable statics.
    pub fn definition(&self, code: &TokenStream, has_state: bool) -> TokenStream {
        let (symbol, exports, count) =
            (&self.symbol, self.exports(), Literal::usize_unsuffixed(self.sandboxes.len()));
        let option = |value: Option<u32>| match value.map(Literal::u32_unsuffixed) {
            Some(value) => quote!(::wasmify_runtime::__private::rust::Option::Some(#value)),
            None => quote!(::wasmify_runtime::__private::rust::Option::None),
        };
        let sandboxes = self.sandboxes.iter().enumerate().map(|(index, Sandbox { name, options, callees, deserializes })| {
            let circle = (0..index).find(|other| self.calls(index, *other) && self.calls(*other, index));
            let lock = Literal::usize_unsuffixed(circle.unwrap_or(index));
            let (transient, memory, deadline) = (options.transient, option(options.memory_mib), option(options.deadline_ms));
            let env = &options.env;
            let is_apart = !has_state && !transient && !self.relays(index);
            let parallel = is_apart.then(|| [vec![false; EXPORTS.len()], sharing::parallel(&self.functions, index)].concat());
            let parallel = parallel.unwrap_or_default();
            let callees = callees.iter().map(|(export, sandbox)| quote!((#export, #sandbox)));
            quote!(#lock ::wasmify_runtime::__private::rust::Settings {
                name: #name, transient: #transient, memory_mib: #memory, deadline_ms: #deadline, env: &[#(#env),*], callees: &[#(#callees),*],
                parallel: &[#(#parallel),*], deserializes: #deserializes,
            })
        });
        quote!(
            ::wasmify_runtime::__sandboxes! { define #symbol #code, &[#(#exports),*], #count, #(#sandboxes),* }
        )
    }

    /// Whether one sandbox may call another, directly or not.
    fn calls(&self, from: usize, to: usize) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(next) = pending.pop() {
            pending.extend(
                self.sandboxes[next].callees.iter().map(|it| it.1).filter(|it| seen.insert(*it)),
            );
        }
        seen.contains(&to)
    }
}

pub fn export_name(index: u32) -> String {
    format!("wasmify:rust#{index}")
}
