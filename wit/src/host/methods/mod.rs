//! The slice-level layer: handles, the methods that a recipe describes, and one-line functions.

mod arguments;
mod body;
mod copied;
mod expression;
mod handle;
mod outline;
mod results;
mod sequence;
mod stream;

use quote::quote;

use self::body::Body;
use self::outline::Outline;
use super::plan::{Arg, Method, Plan};
use super::spelling::Spelling;
use crate::{File, rust_file};

pub fn generate(spelling: &Spelling<'_>, plan: &Plan<'_>) -> File {
    let handles = plan.handles.iter().map(|handle| handle::declare(spelling, handle));
    let streams = plan.streams.iter().map(|stream| stream::outline(spelling, plan, stream));
    let methods = plan.methods.iter().flat_map(|method| outlines(spelling, plan, method));
    let sequences = plan.sequences.iter().map(|it| sequence::outline(spelling, plan, it));
    let outlines: Vec<_> = streams.chain(sequences).chain(methods).collect();
    let methods = outlines.iter().map(Outline::method);
    let functions = outlines.iter().map(Outline::one_shot);
    let items = quote! {
        #![allow(non_snake_case, unused_imports, unused_parens)]

        use wasmify_runtime::{self as rt, __private as glue, __private::Integer as _};
        use crate::{Buffer, Context, Input, Progress, Result, Span, raw};

        #(#functions)*
        #(#handles)*

        impl Context {
            #(#methods)*
        }
    };
    rust_file::format("src/methods.rs", items)
}

/// A function with one output gets a method that allocates it, and a twin that is given it.
fn outlines(spelling: &Spelling<'_>, plan: &Plan<'_>, method: &Method<'_>) -> Vec<Outline> {
    let outputs = method.args.iter().filter(|arg| matches!(arg, Arg::Output { .. })).count();
    let outline =
        |name: &str, allocates| Body::new(spelling, plan, method, allocates, None).outline(name);
    if outputs == 1 && !method.is_step(spelling.interface) {
        vec![outline(&method.name, true), outline(&format!("{}_into", method.name), false)]
    } else {
        vec![outline(&method.name, false)]
    }
}
