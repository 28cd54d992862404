//! A recipe's expressions as Rust. Arithmetic is done in `i128` and saturates.

use proc_macro2::TokenStream;
use quote::quote;

use crate::host::plan::{Expr, Variable};
use crate::host::spelling::{Spelling, number};
use crate::interface::Type;
use crate::recipe::Operator;

pub struct Printer<'a> {
    pub spelling: &'a Spelling<'a>,
    /// The context that calls and reads go through.
    pub cx: TokenStream,
    pub variables: Vec<(Variable, TokenStream)>,
}

impl Printer<'_> {
    /// As an `i128`.
    pub fn integer(&self, expr: &Expr) -> TokenStream {
        let Expr::Binary(left, operator, right) = expr else {
            let value = self.natural(expr);
            return if expr.ty().is_some() { quote!(#value.widen()) } else { value };
        };
        let function = match operator {
            Operator::Add => quote!(saturating_add),
            Operator::Subtract => quote!(saturating_sub),
            Operator::Multiply => quote!(saturating_mul),
            Operator::Divide => quote!(saturating_div),
            _ => {
                let condition = self.condition(expr);
                return quote!(i128::from(#condition));
            }
        };
        let (left, right) = (self.integer(left), self.integer(right));
        quote!(i128::#function(#left, #right))
    }

    /// As a `bool`.
    pub fn condition(&self, expr: &Expr) -> TokenStream {
        let not_zero = || {
            let value = self.integer(expr);
            quote!(#value != 0)
        };
        let Expr::Binary(left, operator, right) = expr else { return not_zero() };
        let symbol = match operator {
            Operator::Or | Operator::And => {
                let (left, right) = (self.condition(left), self.condition(right));
                return if *operator == Operator::Or {
                    quote!((#left || #right))
                } else {
                    quote!(#left && #right)
                };
            }
            Operator::Equal | Operator::NotEqual if matches!(**right, Expr::Null) => {
                let (not, pointer) =
                    ((*operator == Operator::NotEqual).then(|| quote!(!)), self.natural(left));
                return quote!(#not #pointer.is_null());
            }
            Operator::Equal => quote!(==),
            Operator::NotEqual => quote!(!=),
            Operator::Less => quote!(<),
            Operator::LessOrEqual => quote!(<=),
            Operator::Greater => quote!(>),
            Operator::GreaterOrEqual => quote!(>=),
            Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide => {
                return not_zero();
            }
        };
        let (left, right) = (self.integer(left), self.integer(right));
        quote!(#left #symbol #right)
    }

    /// As a value of the C type `ty`.
    pub fn value(&self, expr: &Expr, ty: &Type) -> TokenStream {
        let interface = self.spelling.interface;
        let pointer = match interface.resolve(ty) {
            same if expr.ty().map(|ty| interface.resolve(ty)) == Some(same) => {
                return self.natural(expr);
            }
            Type::Pointer(_) => quote!(rt::Ptr),
            Type::Function(_) => quote!(rt::FnPtr),
            _ => {
                let value = self.integer(expr);
                return quote!(glue::narrow(#value)?);
            }
        };
        match expr {
            Expr::Null => quote!(#pointer::NULL),
            Expr::Number(address) => {
                let address = number(*address as u32);
                quote!(#pointer::from_address(#address))
            }
            _ => {
                let value = self.natural(expr);
                quote!(#value.cast())
            }
        }
    }

    /// As a value of its own type.
    fn natural(&self, expr: &Expr) -> TokenStream {
        let cx = &self.cx;
        match expr {
            Expr::Number(value) => {
                let value = number(*value);
                quote!(#value)
            }
            Expr::Null => quote!(rt::Ptr::NULL),
            Expr::Binary(..) => self.integer(expr),
            Expr::Variable(variable, _) => self
                .variables
                .iter()
                .filter(|(other, _)| other == variable)
                .map(|(_, value)| value.clone())
                .take(1)
                .collect(),
            Expr::Field { base, def, field, .. } => {
                let (base, field) = (self.natural(base), self.spelling.field(def, *field));
                quote!({ let base = #base; #cx.get(base.field(#field))? })
            }
            Expr::Call { function, args, .. } => {
                let function = &self.spelling.functions[*function];
                let values = args.iter().map(|(arg, ty)| self.value(arg, ty));
                if args.iter().all(|(arg, _)| {
                    matches!(arg, Expr::Number(_) | Expr::Null | Expr::Variable(..))
                }) {
                    return quote!(#cx.raw().#function(#(#values),*)?);
                }
                // An argument that uses the context is evaluated before the call borrows it.
                let indices = (0..args.len()).map(syn::Index::from);
                quote!({ let args = (#(#values,)*); #cx.raw().#function(#(args.#indices),*)? })
            }
        }
    }
}
