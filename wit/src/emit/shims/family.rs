//! The routines of a family as constants of the runtime's types, and their formulas as functions.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use wasmify_runtime::__private::drop_in::Operator;

use super::table::host_type;
use crate::contract::Expr;
use crate::contract::shims::Number;
use crate::contract::shims::family::*;
use crate::emit::rust_names::{flat_type, number, option};

/// Gives the Rust for a constant of the runtime's type of the same name.
pub trait Print {
    fn print(&self) -> TokenStream;
}

/// Each struct lists all its fields. With `..`, those that have their default values are left out.
macro_rules! structs {
    ($($ty:ident { $($field:ident)* $(.. $default:ident)? })*) => {$(
        impl Print for $ty {
            fn print(&self) -> TokenStream {
                let Self { $($field),* } = self;
                let rest: Option<TokenStream> = None$(.or(Some(quote!(..$ty::$default))))?;
                let fields = [$((quote!($field), $field.print())),*].into_iter();
                let fields = fields.filter(|it| rest.is_none() || !["None", "false", "& []"].contains(&&*it.1.to_string()));
                let (names, values): (Vec<_>, Vec<_>) = fields.unzip();
                quote!($ty { #(#names: #values,)* #rest })
            }
        }
    )*};
}

macro_rules! enums {
    ($($ty:ident { $($variant:ident $(($($item:ident)*))? $({ $($field:ident)* })?),* })*) => {$(
        impl Print for $ty {
            fn print(&self) -> TokenStream {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        let rest: Option<TokenStream> = None
                            $(.or({ let items = [$($item.print()),*]; Some(quote!((#(#items),*))) }))?
                            $(.or({ let (names, values) = ([$(quote!($field)),*], [$($field.print()),*]); Some(quote!({ #(#names: #values),* })) }))?;
                        quote!($ty::$variant #rest)
                    }
                )*}
            }
        }
    )*};
}

macro_rules! plain {
    ($($($ty:ty),* => |$it:ident| $tokens:expr;)*) => {$($(
        impl Print for $ty {
            fn print(&self) -> TokenStream {
                let $it = self;
                $tokens.into_token_stream()
            }
        }
    )*)*};
}

structs! {
    Routine {
        name export slots declared role subject requires otherwise failed ensures codes success fault no_memory
        panics tells stable asks setting restarts pure hot expires registers opens ..DEFAULT
    }
    Registers { context label lasts destroyed_on_failure }
    Opens { path writes creates shares has_no_file names beside always_written options option_params }
    Kind { name life token free image variants is_interrupted frees_all }
    Use { kind size refreshes sends fixed init }
    Param { size pass }
    Input { size len is_string keep on_demand taken }
    Rows { planes count len is_output written }
    Planes { slot at size count }
    Struct { layout by_value read write keep moves }
    Peer { kind export selector name }
    Layout { size runs checked opaques pointers ensures owned ..DEFAULT }
    Owned { state free with }
    Array { of len each optional is_utf8 }
    Link { layout cursor during }
    Cursor { is_output ptr len refill end }
    ObjectType { name size message parent }
    Record { kind size arrays texts }
    RecordArray { at len size is_changed }
    RecordText { at flag allocate }
}

enums! {
    Role { Call, Free(a), Retain, Answer(a), Recall(a), Measure { grows }, Interrupt, Release, Detach }
    Lasts { Call, Expiry, Replacement, Forever, Member }
    Effect { ReadOnly, Existing, NoFile, Shared }
    Freed { Never, OnSuccess, Always }
    Life { Fixed, Shared, Moving }
    Token { Itself, Header, Field(a) }
    Refresh { Itself, Member(a), Array(a), Loan(a b) }
    Pass {
        Void, Number(a), Ignored, Null, Member(a), Constant(a), Input(a), Place(a), Output { size len written }, Rows(a),
        Struct(a), Out { gives reads }, Gives(a), Callback(a), Context, Destructor { of instead }, Notification, Peer(a)
    }
    Keep { Call, Context, Member, Family }
    Gives {
        Nothing, New(a b), Borrowed(a), Constant(a), Text { owner optional }, Measured { measure free }, Array(a b),
        Place(a), Stored(a), Context, Annex(a)
    }
    Owner { Forever, Subject(a), Description, Caller(a) }
    Holds { Null, Constant(a), Text, Array(a), End(a), Place(a), Member { kind optional }, Context, Callback(a), Link(a) }
    Returns { Nothing, Number(a), Input { len on_demand } }
    Given {
        Number(a), Context, Subject, Input { size len is_utf8 }, Place(a), Output { size len }, Word(a), Struct(a),
        String { optional }, Strings { len optional }, Member { kind is_last }, Members { kind len }, Record(a),
        Object { table freed }, NewObject(a), NewText { allocate }
    }
}

plain! {
    usize, u32, i64, i128 => |it| number(*it);
    bool, String, Number => |it| it;
}

impl<T: Print> Print for Option<T> {
    fn print(&self) -> TokenStream {
        option(self.as_ref().map(T::print))
    }
}

impl<T: Print> Print for Box<T> {
    fn print(&self) -> TokenStream {
        let inner = T::print(self);
        quote!(&#inner)
    }
}

impl<T: Print> Print for Vec<T> {
    fn print(&self) -> TokenStream {
        let items = self.iter().map(T::print);
        quote!(&[#(#items),*])
    }
}

impl<A: Print, B: Print> Print for (A, B) {
    fn print(&self) -> TokenStream {
        let (a, b) = (self.0.print(), self.1.print());
        quote!((#a, #b))
    }
}

impl Print for Label {
    fn print(&self) -> TokenStream {
        let (name, per) = (&self.0, self.1.print());
        quote!(Label(#name, #per))
    }
}

impl Print for Named {
    fn print(&self) -> TokenStream {
        let name = constant(self);
        quote!(&#name)
    }
}

/// The name of the static that holds a table.
pub fn constant(table: &Named) -> Ident {
    match table {
        Named::Kind(name) => format_ident!("KIND_{name}"),
        Named::Routine(name) => format_ident!("SHIM_{name}"),
        Named::Layout(index) => format_ident!("LAYOUT_{index}"),
        Named::Callback(index) => format_ident!("CALLBACK_{index}"),
    }
}

/// The name of the caller's stand-in for a variable.
pub fn variable(name: &str) -> Ident {
    format_ident!("VARIABLE_{name}")
}

/// The name of the shim for a function that only the recipe declares.
pub fn standard(name: &str) -> Ident {
    format_ident!("shim_{name}")
}

impl Print for Callback {
    fn print(&self) -> TokenStream {
        let host_params = self.params.iter().map(|param| match param {
            Given::Number(number) => host_type(number),
            Given::Word(_) => quote!(u64),
            _ => quote!(*mut u8),
        });
        let host_result = match &self.result {
            Returns::Nothing => quote!(()),
            Returns::Number(number) => host_type(number),
            Returns::Input { .. } => quote!(*mut u8),
        };
        let (guest_params, guest_result) =
            (self.flat.0.iter().copied().map(flat_type), self.flat.1.map_or(quote!(()), flat_type));
        let (params, result, during) =
            (self.params.print(), self.result.print(), self.during.print());
        let shim = option(
            self.standard.as_deref().map(standard).map(|it| quote!(|| #it as *const () as usize)),
        );
        quote!(Callback {
            params: #params, result: #result, during: #during, standard: #shim,
            install: install::<(#(#guest_params,)*), #guest_result>,
            invoke: invoke::<(#(#host_params,)*), #host_result>,
        })
    }
}

impl Print for Formula {
    fn print(&self) -> TokenStream {
        let value = value(self);
        quote!((|s: &Scope| Ok(#value)) as Formula)
    }
}

/// An expression of the type `i128`, which leaves its function if it has no value.
fn value(formula: &Formula) -> TokenStream {
    match formula {
        Expr::Number(it) => {
            let literal = proc_macro2::Literal::i128_suffixed(*it);
            quote!((#literal))
        }
        Expr::Null => quote!(0i128),
        Expr::Operand(it) => operand(it),
        Expr::Binary(left, operator, right) => {
            let (left, right) = (value(left), value(right));
            let exact = |method: TokenStream| quote!(exact(i128::#method(#left, #right))?);
            let compare = |sign: TokenStream| quote!(i128::from(#left #sign #right));
            match operator {
                Operator::Or => quote!(i128::from(#left != 0 || #right != 0)),
                Operator::And => quote!(i128::from(#left != 0 && #right != 0)),
                Operator::Equal => compare(quote!(==)),
                Operator::NotEqual => compare(quote!(!=)),
                Operator::LessOrEqual => compare(quote!(<=)),
                Operator::GreaterOrEqual => compare(quote!(>=)),
                Operator::Less => compare(quote!(<)),
                Operator::Greater => compare(quote!(>)),
                Operator::Add => exact(quote!(checked_add)),
                Operator::Subtract => exact(quote!(checked_sub)),
                Operator::Multiply => exact(quote!(checked_mul)),
                Operator::Divide => exact(quote!(checked_div)),
            }
        }
    }
}

fn operand(operand: &Operand) -> TokenStream {
    let call = |method: TokenStream, args: &[TokenStream]| quote!(s.#method(#(#args),*)?);
    match operand {
        Operand::Number(slot, it) => call(quote!(number), &[slot.print(), quote!(&#it)]),
        Operand::Pointer(slot) => call(quote!(number), &[slot.print(), quote!(&SIZE)]),
        Operand::Given(slot, at, it) => {
            call(quote!(given), &[slot.print(), at.print(), quote!(&#it)])
        }
        Operand::Answered(slot, at, it) => {
            call(quote!(answered), &[slot.print(), at.print(), quote!(&#it)])
        }
        Operand::Own(at, it) => call(quote!(own), &[at.print(), quote!(&#it)]),
        Operand::Told(fact) => call(quote!(told), &[fact.print()]),
        Operand::Splits(slot, offset) => call(quote!(splits), &[slot.print(), value(offset)]),
        Operand::Element(name) => {
            let name = format_ident!("{name}");
            quote!(s.#name)
        }
        Operand::Variable(name) => {
            let name = variable(name);
            quote!(((&raw const #name).addr() as i128))
        }
        Operand::Has(flags, bit) => {
            let (flags, bit) = (value(flags), bit.print());
            quote!(i128::from(#flags & #bit != 0))
        }
    }
}
