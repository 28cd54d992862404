//! A method that runs a whole input through a streaming interface.

use quote::{format_ident, quote};

use super::expression::Printer;
use super::outline::{Outline, Outside, Parameter};
use crate::contract::methods::{Arg, MethodContract, Stream, Variable};
use crate::emit::rust_names::RustNames;
use crate::names::Namer;

pub fn outline(rust: &RustNames<'_>, contract: &MethodContract<'_>, stream: &Stream) -> Outline {
    let [open, step] = [&stream.open, &stream.step].map(|call| &contract.methods[call.method]);
    let variables =
        [(Variable::Input, quote!(src.span.len())), (Variable::Return, quote!(step.status))];
    let mut printer = Printer::new(rust, quote!(self), variables.into());
    let bytes = || Outside::Array(quote!(u8));
    let about = format!(
        "Runs all of `src` through [`{0}`](Self::{0}) and [`{1}`](Self::{1}).",
        open.name, step.name
    );
    let mut whole = Outline::new(&stream.name, about, "");
    whole.take(&format_ident!("src"), quote!(impl Input), bytes());
    whole.give(quote!(dst), quote!(Buffer), bytes());
    let mut statements = vec![quote!(let src = src.stage(self)?;)];

    let mut namer = Namer::reserving(&["cx", "dst", "max", "room", "src", "step", "stream"]);
    let mut plain = |param: &crate::interface::Param, value: &Option<_>| {
        let (name, ty) = (namer.snake(&param.name), rust.ty(&param.ty));
        match value {
            Some(value) => {
                let value = printer.value(value, &param.ty);
                statements.push(quote!(let #name: #ty = #value;));
            }
            None => whole.take(&name, ty, Outside::of(rust.interface, &param.ty)),
        }
        quote!(#name)
    };
    let [open_args, step_args] = [&stream.open, &stream.step].map(|call| {
        let mut args = Vec::new();
        for ((param, arg), value) in contract.methods[call.method].params().zip(&call.values) {
            match arg {
                Arg::Plain => args.push(plain(param, value)),
                Arg::Handle { .. } => args.push(quote!(stream)),
                Arg::Input { .. } => args.push(quote!(src)),
                Arg::Stream { handle, input, .. } => {
                    args.extend(handle.map(|_| quote!(stream)));
                    args.extend(input.as_ref().map(|_| quote!(src)));
                }
                _ => {}
            }
        }
        args
    });

    statements.push(match &stream.bound {
        Some(bound) => {
            let bound = printer.integer(bound);
            quote!(let room = #bound; let room = glue::Room::exactly(self, room)?;)
        }
        None => {
            whole.note(Parameter::ABOUT_MAX);
            whole.params.push(Parameter::max());
            quote!(let room = glue::Room::up_to(self, max, usize::MAX)?;)
        }
    });
    printer.cx = quote!(cx);
    let (ended, concatenated) = (printer.condition(&stream.ended), stream.concatenated);
    let (open, step) = (format_ident!("{}", open.name), format_ident!("{}", step.name));
    statements.push(quote! {
        let dst = glue::drain(self, src.span, room, #concatenated, |cx| cx.#open(#(#open_args),*), |cx, stream, src, dst| {
            let step = cx.#step(#(#step_args,)* dst)?;
            Ok(glue::progress(step.read, step.written, #ended))
        })?;
    });
    statements.splice(..0, printer.kept_declaration());
    Outline { statements, ..whole }
}
