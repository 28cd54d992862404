//! A checked shim as a constant of the runtime's table types.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

use crate::contract::Expr;
use crate::contract::shims::{
    Action, Callback, CallbackParam, Counts, Facts, Function, Handle, HostExpr, HostOperand,
    Number, Owner, Shape, Slot, Stored,
};
use crate::emit::rust_names::{flat_type, number, option, scalar};
use crate::interface::Scalar;
use crate::names::Namer;

/// Prints its tokens as `quote!` does, with the named integers as literals that have no suffix.
macro_rules! with_numbers {
    ($($integer:ident),+ => $($tokens:tt)*) => {{
        $(let $integer = number(*$integer);)+
        quote!($($tokens)*)
    }};
}

pub fn function(name: &str, shim: &Function) -> TokenStream {
    let Function { export, slots, subject, action, facts } = shim;
    let Facts { requires, failed, ensures, retried, restarts, codes, tells, once, .. } = facts;
    let (codes, told) = (numbers(codes), tells.iter().map(|(name, it)| quote!((#name, #it))));
    let (setting, pieces) = (facts.setting.as_deref().map(numbers), facts.pieces.as_ref());
    let keys = [
        some("subject", subject.map(number)),
        action.as_ref().map(|it| quote!(action: Action::#it)),
        some("requires", requires.as_ref()),
        some("failed", failed.as_ref()),
        some("ensures", ensures.as_ref()),
        some("retried", retried.as_ref()),
        some("uncounted", facts.uncounted.as_ref()),
        some("restarts", restarts.as_ref()),
        some("fault", facts.fault.map(number)),
        some("no_memory", facts.no_memory.map(number)),
        (!facts.codes.is_empty()).then(|| quote!(codes: #codes)),
        (!tells.is_empty()).then(|| quote!(tells: &[#(#told),*])),
        some("setting", setting.map(|per| quote!(Setting { per: #per, once: #once }))),
        some(
            "pieces",
            pieces.map(|(when, more)| quote!(Pieces { when: #when, wants_more: #more })),
        ),
        some("prefix", facts.enough.as_ref().map(|(input, len, when, enough)| {
            with_numbers!(input, len => Prefix { input: #input, len: #len, when: #when, enough: #enough })
        })),
        some("copies", facts.copies.map(number)),
        facts.reads_ahead.then(|| quote!(reads_ahead: true)),
        facts.panics.then(|| quote!(panics: true)),
        some("awaited", facts.awaited.map(number)),
        facts.calls_back.then(|| quote!(calls_back: true)),
        facts.pure.then(|| quote!(pure: true)),
    ];
    let keys = keys.iter().flatten();
    with_numbers!(export => Function { name: #name, export: #export, slots: &[#(#slots),*], #(#keys,)* ..Function::DEFAULT })
}

pub fn handle(handle: &Handle) -> TokenStream {
    let Handle { name, free, with, object, zeroed, invalid, replayed } = handle;
    let invalid = option(invalid.map(number));
    let object =
        option(object.as_ref().map(|(size, state)| with_numbers!(size, state => (#size, #state))));
    let (constant, with) = (handle_constant(name), numbers(with));
    with_numbers!(free => static #constant: Kind = Kind {
        name: #name, free: #free, free_with: #with, object: #object, zeroed: #zeroed, invalid: #invalid, replayed: #replayed
    };)
}

/// The constant with the slots at this position among the structs.
pub fn fields_constant(index: usize) -> Ident {
    format_ident!("FIELDS_{index}")
}

/// The type that the host's own C ABI passes a number as.
pub fn host_type(number: &Number) -> TokenStream {
    match number.scalar {
        Scalar::Bool => quote!(u8),
        Scalar::Char => quote!(i8),
        other => scalar(other),
    }
}

/// The runtime's variant of the same name.
fn variant(value: impl std::fmt::Debug) -> Ident {
    format_ident!("{}", format!("{value:?}"))
}

/// The constant that describes one of C's arithmetic types.
pub fn scalar_constant(scalar: Scalar) -> Ident {
    format_ident!("{}", format!("{scalar:?}").to_uppercase())
}

fn handle_constant(name: &str) -> Ident {
    Namer::default().rust(&format!("HANDLE_{name}"))
}

/// `key: Some(value)`, for a field that is `None` by default.
fn some(key: &str, value: Option<impl ToTokens>) -> Option<TokenStream> {
    let key = format_ident!("{key}");
    value.map(|value| quote!(#key: Some(#value)))
}

fn numbers(values: &[impl TryInto<i128> + Copy]) -> TokenStream {
    let values = values.iter().copied().map(number);
    quote!(&[#(#values),*])
}

impl ToTokens for Action {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Make(name) => {
                let handle = handle_constant(name);
                quote!(Make(&#handle))
            }
            Self::Free => quote!(Free),
            Self::Answer(value) => quote!(Answer(#value)),
            Self::Allocate => quote!(Allocate),
            Self::Release => quote!(Release),
            Self::ReleaseEach(slot, offset) => with_numbers!(slot, offset => ReleaseEach(#slot, #offset)),
            Self::Append { input, param, through, ptr, len, capacity, result } => {
                let (through, capacity) = (numbers(through), option(capacity.map(number)));
                with_numbers!(input, param, ptr, len, result => Append(&Append {
                    input: #input, param: #param, through: #through, ptr: #ptr, len: #len, capacity: #capacity, result: #result
                }))
            }
        });
    }
}

impl ToTokens for Slot {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { at, shape } = self;
        tokens.extend(with_numbers!(at => Slot { at: #at, shape: Shape::#shape }));
    }
}

impl ToTokens for Stored {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { size, shape } = self;
        tokens.extend(with_numbers!(size => Type { size: #size, shape: Shape::#shape }));
    }
}

impl ToTokens for Shape {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Void => quote!(Void),
            Self::Number(it) => quote!(Number(#it)),
            Self::Total(it) => quote!(Total(#it)),
            Self::Idle(it) => quote!(Idle(#it)),
            Self::Array(element, len) => with_numbers!(len => Array(&#element, #len)),
            Self::Struct(fields, size) => {
                let fields = fields_constant(*fields);
                with_numbers!(size => Struct(#fields, #size))
            }
            Self::Ignored => quote!(Ignored),
            Self::Null => quote!(Null),
            Self::Cleared => quote!(Cleared),
            Self::Cell { to, read, write } => quote!(Cell { to: &#to, read: #read, write: #write }),
            Self::Tagged(cases) => {
                let cases = cases.iter().map(|(tag, value)| quote!((#tag, #value)));
                quote!(Tagged(&[#(#cases),*]))
            }
            Self::Input { size, len, kept } => with_numbers!(size => Input { size: #size, len: #len, kept: #kept }),
            Self::Rows { size, len, count, stride, kept } => {
                with_numbers!(size => Rows(&Rows { size: #size, len: #len, count: #count, stride: #stride, kept: #kept }))
            }
            Self::Boxed(cases, it) => {
                let (cases, owner) = (cases.iter().map(|(tag, value)| quote!((#tag, #value))), owner(*it));
                quote!(Boxed(&[#(#cases),*], #owner))
            }
            Self::Elements { of, len, ends } => quote!(Elements { of: &#of, len: #len, ends: #ends }),
            Self::String { kept } => quote!(String { kept: #kept }),
            Self::Output { size, len, written, capacity, kept } => {
                let (written, capacity) = (option(written.as_ref()), option(capacity.map(number)));
                with_numbers!(size => Output { size: #size, len: #len, written: #written, capacity: #capacity, kept: #kept })
            }
            Self::Cursor { output, active, len, counts, total } => {
                let counts = match counts {
                    Counts::Down => quote!(Down),
                    Counts::Used => quote!(Used),
                    Counts::Position(slot) => with_numbers!(slot => Position(#slot)),
                };
                let total = numbers(total);
                with_numbers!(len => Cursor(&Cursor {
                    output: #output, active: #active, len: #len, counts: Counts::#counts, total: #total
                }))
            }
            Self::Handle { name, fields, usage, kept } => {
                let fields = fields.map_or(quote!(&[]), |at| fields_constant(at).into_token_stream());
                let (kind, usage) = (handle_constant(name), variant(usage));
                quote!(Handle { kind: &#kind, fields: #fields, usage: Usage::#usage, kept: #kept })
            }
            Self::NewHandle => quote!(NewHandle),
            Self::Buffer { size, len, owner: it } => {
                let owner = owner(*it);
                with_numbers!(size => Buffer { size: #size, len: #len, owner: #owner })
            }
            Self::Text { optional, owner: it } => {
                let owner = owner(*it);
                quote!(Text { optional: #optional, owner: #owner })
            }
            Self::Callback(callback) => quote!(Callback(&#callback)),
            Self::Context { kept } => quote!(Context { kept: #kept }),
        });
    }
}

fn owner(owner: Owner) -> TokenStream {
    match owner {
        Owner::Forever => quote!(Owner::Forever),
        Owner::Handle { replaced } => quote!(Owner::Handle { replaced: #replaced }),
        Owner::Caller { free } => {
            let free = option(free.map(number));
            quote!(Owner::Caller { free: #free })
        }
    }
}

impl ToTokens for Callback {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { params, result, context, kept, flat } = self;
        let host_params = params.iter().map(|param| match param {
            CallbackParam::Number(number) => host_type(number),
            _ => quote!(*mut u8),
        });
        let host_result = result.as_ref().map_or(quote!(()), host_type);
        let guest_params = flat.0.iter().copied().map(flat_type);
        let guest_result = flat.1.map_or(quote!(()), flat_type);
        let (result, context) = (option(result.as_ref()), option(context.map(number)));
        tokens.extend(quote!(Callback {
            params: &[#(Given::#params),*],
            result: #result,
            context: #context,
            kept: #kept,
            install: install::<(#(#guest_params,)*), #guest_result>,
            invoke: invoke::<(#(#host_params,)*), #host_result>,
        }));
    }
}

impl ToTokens for CallbackParam {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Self::Number(it) => quote!(Number(#it)),
            Self::Context => quote!(Context),
            Self::Subject => quote!(Subject),
            Self::Input { size, len } => with_numbers!(size => Input { size: #size, len: #len }),
            Self::Output { size, len } => with_numbers!(size => Output { size: #size, len: #len }),
            Self::String { optional } => quote!(String { optional: #optional }),
            Self::Strings => quote!(Strings),
        });
    }
}

impl ToTokens for Number {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (base, valid) = (scalar_constant(self.scalar), numbers(&self.valid));
        let keys = [
            (!self.valid.is_empty()).then(|| quote!(valid: #valid)),
            self.lowest.map(number).map(|lowest| quote!(lowest: #lowest)),
            some("fault", self.fault.map(number)),
            self.fixed.then(|| quote!(fixed: true)),
        ];
        let keys: Vec<_> = keys.iter().flatten().collect();
        tokens.extend(if keys.is_empty() {
            quote!(#base)
        } else {
            quote!(Number { #(#keys,)* ..#base })
        });
    }
}

impl ToTokens for HostExpr {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Expr::Number(value) => with_numbers!(value => Int(#value)),
            Expr::Null => quote!(Int(0)),
            Expr::Operand(HostOperand::Integer(path)) => {
                let path = numbers(path);
                quote!(At(#path))
            }
            Expr::Operand(HostOperand::Address(slot)) => with_numbers!(slot => At(&[#slot])),
            Expr::Operand(HostOperand::Sum(slot, of)) => {
                let of = scalar_constant(*of);
                with_numbers!(slot => Sum(#slot, &#of))
            }
            Expr::Operand(HostOperand::Told(name)) => quote!(Told(#name)),
            Expr::Binary(left, operator, right) => {
                let operator = variant(operator);
                quote!(Expr::Op(&#left, Operator::#operator, &#right))
            }
        });
    }
}
