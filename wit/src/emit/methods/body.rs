//! The method for one C function, put together in phases.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::expression::{Printer, Variables};
use super::outline::{Outline, Outside, Parameter};
use crate::contract::methods::{Arg, Method, MethodContract, Returns, Variable};
use crate::emit::rust_names::RustNames;
use crate::interface::Type;
use crate::names::Namer;

/// When a statement runs. Within a phase, statements keep the order of the C parameters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Moves the caller's data into the sandbox.
    Stage,
    /// Works out lengths from what is staged.
    Measure,
    /// The recipe's own statements.
    Before,
    /// Makes room for output, and whatever else depends on lengths.
    Prepare,
    /// Works out the capacity of that room.
    Offer,
    Call,
    /// Takes over what must be freed even if the call has failed.
    Adopt,
    Check,
    /// Reads results.
    Collect,
    /// Copies what stays the library's.
    Give,
    /// Ties arguments to the handles that have been made.
    Keep,
}

/// What the steps of a sequence have left for the next.
pub struct Earlier {
    pub namer: Namer,
    pub handles: Vec<(usize, Ident)>,
}

impl Earlier {
    pub fn new() -> Self {
        Self { namer: Namer::reserving(&["cx", "max"]), handles: Vec::new() }
    }
}

pub struct Body<'a> {
    pub rust: &'a RustNames<'a>,
    pub contract: &'a MethodContract<'a>,
    pub method: &'a Method<'a>,
    /// The method allocates its output, and does not take it as a parameter.
    pub allocates: bool,
    /// The method is a step of a sequence, which keeps its handles to itself.
    pub in_sequence: bool,
    /// The handles that have been made, with their variables, and the one that this call makes.
    pub handles: Vec<(usize, Ident)>,
    pub made: Option<Ident>,
    pub namer: Namer,
    /// A Rust name for each C parameter, and for the return value.
    pub names: Vec<Ident>,
    pub returned: Ident,
    pub printer: Printer<'a>,
    /// The method so far, without its statements and its `late_params`.
    pub outline: Outline,
    /// These come last: outputs, and `max`.
    pub late_params: Vec<Parameter>,
    /// How much a step has consumed and produced.
    pub progress: [TokenStream; 2],
    /// The name of the room for the output, if the method allocates it.
    pub room: Option<Ident>,
    /// Closures that the guest can call only during this call.
    pub scoped_callbacks: Vec<(Ident, TokenStream)>,
    statements: Vec<(Phase, TokenStream)>,
}

impl<'a> Body<'a> {
    pub fn new(
        rust: &'a RustNames<'a>,
        contract: &'a MethodContract<'a>,
        method: &'a Method<'a>,
        allocates: bool,
        earlier: Option<Earlier>,
    ) -> Self {
        let in_sequence = earlier.is_some();
        let Earlier { mut namer, handles } = earlier.unwrap_or_else(Earlier::new);
        let names: Vec<_> =
            method.signature.params.iter().map(|param| namer.snake(&param.name)).collect();
        let returned = namer.rust("returned");
        let mut variables = Variables::from([(Variable::Return, quote!(#returned))]);
        for (index, (arg, name)) in method.args.iter().zip(&names).enumerate() {
            let value = match arg {
                Arg::Handle { .. } | Arg::NewHandle(_) | Arg::Init(_) | Arg::Stream { .. } => {
                    quote!(#name.ptr())
                }
                Arg::Input { .. } => {
                    let span = span_of(name);
                    variables.insert(Variable::End(index), quote!(#span.ptr().at(#span.len())));
                    quote!(#span.ptr())
                }
                _ => quote!(#name),
            };
            variables.insert(Variable::Param(index), value);
        }
        let about = format!("Calls `{}`.", method.function.name);
        Self {
            rust,
            contract,
            method,
            allocates,
            in_sequence,
            handles,
            made: None,
            namer,
            names,
            returned,
            printer: Printer::new(rust, quote!(self), variables),
            outline: Outline::new(&method.name, about, &method.function.docs),
            late_params: Vec::new(),
            progress: [quote!(0), quote!(0)],
            room: None,
            scoped_callbacks: Vec::new(),
            statements: Vec::new(),
        }
    }

    pub fn run(&mut self, phase: Phase, statement: TokenStream) {
        self.statements.push((phase, statement));
    }

    /// The parameter `max`, which all the outputs of a method share.
    pub fn max(&mut self) -> TokenStream {
        if !self.late_params.iter().any(|param| param.name == "max") {
            self.late_params.push(Parameter::max());
            self.outline.note(Parameter::ABOUT_MAX);
        }
        quote!(max)
    }

    /// The finished method, and what it leaves for the next step of a sequence.
    pub fn finish(mut self) -> (Outline, Earlier) {
        let method = self.method;
        self.returned_value();
        let args: Vec<_> = (0..method.args.len()).map(|index| self.argument(index)).collect();
        for statement in &method.before {
            let statement = self.printer.natural(statement);
            self.run(Phase::Before, quote!(let _ = #statement;));
        }
        self.call(&args);
        self.check_status();
        method.gives.iter().for_each(|(value, copied)| self.give(value, copied));
        if let Some(declaration) = self.printer.kept_declaration() {
            self.statements.insert(0, (Phase::Stage, declaration));
            if let Some(handle) = self.made.clone() {
                self.run(Phase::Keep, quote!(#handle.0.keep(self, __kept);));
            }
        }
        if method.is_step(self.rust.interface) {
            let (returned, [read, written]) = (&self.returned, &self.progress);
            let status = self.rust.result(&method.signature.result);
            let value = quote!(glue::progress(#read, #written, #returned));
            self.outline.results.clear();
            self.outline.give(value, quote!(Progress<#status>), Outside::Nothing);
        }
        self.statements.sort_by_key(|(phase, _)| *phase);
        self.outline.params.extend(self.late_params);
        self.outline.statements.extend(self.statements.into_iter().map(|(_, it)| it));
        (self.outline, Earlier { namer: self.namer, handles: self.handles })
    }

    fn call(&mut self, args: &[TokenStream]) {
        let function = self.rust.function(&self.method.function.name);
        if self.fill_rows(&quote!(cx.raw().#function(#(#args),*))) {
            return;
        }
        let receiver = |outermost: bool| if outermost { quote!(self) } else { quote!(cx) };
        let cx = receiver(self.scoped_callbacks.is_empty());
        let mut call = quote!(#cx.raw().#function(#(#args),*));
        for (depth, (name, ty)) in self.scoped_callbacks.iter().enumerate().rev() {
            let cx = receiver(depth == 0);
            call = quote!(#cx.with_callback::<#ty, _>(#name, |cx, #name| #call));
        }
        let returned = &self.returned;
        let void = *self.rust.interface.resolve(&self.method.signature.result) == Type::Void;
        let maybe_unused =
            void || matches!(self.method.returns, Returns::Nothing) && self.method.status.is_none();
        let allow = maybe_unused.then(|| quote!(#[allow(unused_variables)]));
        self.run(Phase::Call, quote!(#allow let #returned = #call?;));
    }

    /// Repeats `call` until it has filled its rows, if it has any.
    fn fill_rows(&mut self, call: &TokenStream) -> bool {
        let found = self.method.args.iter().enumerate().find_map(|(index, arg)| match arg {
            Arg::Rows { len, count, written } => Some((index, len, count, written)),
            _ => None,
        });
        let Some((index, len, count, written)) = found else { return false };
        let (len, count, max) =
            (self.printer.integer(len), self.printer.integer(count), self.max());
        self.printer.cx = quote!(cx);
        let written = written.as_ref().map_or(quote!(__shape.1), |it| self.printer.integer(it));
        self.printer.cx = quote!(self);
        let (name, returned) = (self.names[index].clone(), self.returned.clone());
        self.run(
            Phase::Call,
            quote! {
                let __shape = (#len, #count);
                let #name = glue::rows(self, __shape, #max, |cx, #name| {
                    #[allow(unused_variables)]
                    let #returned = #call?;
                    Ok(#written)
                })?;
            },
        );
        self.outline.give(name, quote!(Buffer), Outside::Array(quote!(u8)));
        true
    }
}

/// The variable that holds the span of the array `name`.
pub fn span_of(name: &Ident) -> Ident {
    format_ident!("__{}_span", name)
}
