//! A recipe's expressions as Rust. Arithmetic is done in `i128`, and an overflow is an error.

use std::cell::Cell;
use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use wasmify_runtime::__private::drop_in::Operator;

use crate::contract::Expr;
use crate::contract::methods::{GuestExpr, GuestOperand, Variable};
use crate::emit::rust_names::{RustNames, number};
use crate::interface::{Scalar, Signature, Type};

/// The Rust expression for each variable.
pub type Variables = HashMap<Variable, TokenStream>;

pub struct Printer<'a> {
    pub rust: &'a RustNames<'a>,
    /// The context that calls and reads go through.
    pub cx: TokenStream,
    variables: Variables,
    /// Whether what has been printed adds to the variable `__kept`.
    keeps: Cell<bool>,
}

/// The size of the room that a message can be written to.
const TEXT_SIZE: usize = 1024;

impl<'a> Printer<'a> {
    pub fn new(rust: &'a RustNames<'a>, cx: TokenStream, mut variables: Variables) -> Self {
        variables.insert(Variable::Text, quote!(__text.ptr()));
        Self { rust, cx, variables, keeps: Cell::new(false) }
    }

    /// For the inside of a closure that has the parameters `cx` and `__args`.
    pub fn in_callback(&self, signature: &Signature) -> Self {
        let received = (0..signature.params.len()).map(|at| {
            let index = syn::Index::from(at);
            (Variable::Received(at), quote!(__args.#index))
        });
        Self::new(self.rust, quote!(cx), received.collect())
    }

    /// What has to come before the expressions that have been printed.
    pub fn kept_declaration(&self) -> Option<TokenStream> {
        self.keeps.get().then(|| quote!(let mut __kept = glue::Kept::default();))
    }

    /// As an `Option<String>`.
    pub fn message(&self, expr: &GuestExpr) -> TokenStream {
        let cx = &self.cx;
        let Expr::Operand(GuestOperand::Filled(fill)) = expr else {
            let text = self.value(expr, &Type::pointer_to(Type::Scalar(Scalar::Char)));
            return quote!({ let text = #text; glue::message(#cx, text) });
        };
        // One byte more, so that the text has an end even if the library fills all of its room.
        let (fill, size) = (self.natural(fill), number(TEXT_SIZE as i128 + 1));
        quote!({
            let __text = #cx.alloc::<u8>(#size)?;
            let _ = #fill;
            glue::message(#cx, __text.ptr())
        })
    }

    /// The pointer of a buffer or a callback, which then lives as long as `__kept`.
    fn kept(&self, make: &TokenStream) -> TokenStream {
        self.keeps.set(true);
        quote!({ let __made = #make?; let __at = __made.ptr(); __kept.push(__made); __at })
    }

    /// As an `i128`.
    pub fn integer(&self, expr: &GuestExpr) -> TokenStream {
        let Expr::Binary(left, operator, right) = expr else {
            let value = self.natural(expr);
            return if expr.ty().is_some() { quote!(#value.widen()) } else { value };
        };
        let operation = match operator {
            Operator::Add => "add",
            Operator::Subtract => "sub",
            Operator::Multiply => "mul",
            Operator::Divide => "div",
            _ => {
                let condition = self.condition(expr);
                return quote!(i128::from(#condition));
            }
        };
        let (left, right) = (self.integer(left), self.integer(right));
        if self.magnitude(expr).is_none() {
            let function = format_ident!("checked_{operation}");
            return quote!(glue::exact(i128::#function(#left, #right))?);
        }
        // The operands' types rule out an overflow, so this never saturates and is exact.
        let function = format_ident!("saturating_{operation}");
        quote!(i128::#function(#left, #right))
    }

    /// A bound on the absolute value of an integer expression, or `None` if it can overflow.
    fn magnitude(&self, expr: &GuestExpr) -> Option<i128> {
        let (left, operator, right) = match expr {
            Expr::Number(value) => return value.checked_abs(),
            Expr::Binary(left, operator, right) => (left, operator, right),
            _ => return Some(1 << (8 * self.rust.interface.scalar(expr.ty()?)?.size())),
        };
        match operator {
            Operator::Add | Operator::Subtract => {
                self.magnitude(left)?.checked_add(self.magnitude(right)?)
            }
            Operator::Multiply => self.magnitude(left)?.checked_mul(self.magnitude(right)?),
            Operator::Divide => self.magnitude(left),
            _ => Some(1),
        }
    }

    /// As a `bool`.
    pub fn condition(&self, expr: &GuestExpr) -> TokenStream {
        let not_zero = || {
            let value = self.integer(expr);
            quote!(#value != 0)
        };
        let Expr::Binary(left, operator, right) = expr else { return not_zero() };
        let symbol = match operator {
            Operator::Or | Operator::And => {
                let (left, right) = (self.condition(left), self.condition(right));
                let is_or = *operator == Operator::Or;
                return if is_or { quote!((#left || #right)) } else { quote!(#left && #right) };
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
    pub fn value(&self, expr: &GuestExpr, ty: &Type) -> TokenStream {
        let interface = self.rust.interface;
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
                let address = number(*address as u64);
                quote!(#pointer::from_bits(#address))
            }
            _ => {
                let value = self.natural(expr);
                quote!(#value.cast())
            }
        }
    }

    /// As a value of its own type.
    pub fn natural(&self, expr: &GuestExpr) -> TokenStream {
        let cx = &self.cx;
        let operand = match expr {
            Expr::Number(value) => return number(*value).into_token_stream(),
            Expr::Null => return quote!(rt::Ptr::NULL),
            Expr::Binary(..) => return self.integer(expr),
            Expr::Operand(operand) => operand,
        };
        match operand {
            GuestOperand::Variable(it, _) => self.variables.get(it).cloned().unwrap_or_default(),
            GuestOperand::Field { base, def, field, .. } => {
                let (base, field) = (self.natural(base), self.rust.field(def, *field));
                quote!((#base).field(#field))
            }
            GuestOperand::Static(index, _) => {
                let name = &self.rust.statics[*index];
                quote!(#cx.raw().#name()?)
            }
            GuestOperand::New(ty) => {
                let to = self.rust.interface.pointer(ty).map(|it| self.rust.ty(&it.to));
                self.kept(&quote!(#cx.alloc::<#to>(1)))
            }
            GuestOperand::Read(at, _) => {
                let at = self.natural(at);
                quote!({ let __at = #at; #cx.get(__at)? })
            }
            GuestOperand::Cast(at, ty) => {
                let to = self.rust.interface.pointer(ty).map(|it| self.rust.ty(&it.to));
                let at = self.natural(at);
                quote!((#at).cast::<#to>())
            }
            GuestOperand::Write(at, value, ty) => {
                let (at, value) = (self.natural(at), self.value(value, ty));
                quote!({ let (__value, __at) = (#value, #at); #cx.set(__at, __value)? })
            }
            GuestOperand::Unwind(message, ty) => {
                let Type::Function(signature) = self.rust.interface.resolve(ty) else {
                    return quote!(rt::FnPtr::NULL);
                };
                let (inner, ty) = (self.in_callback(signature), self.rust.ty(ty));
                let (message, kept) = (inner.message(message), inner.kept_declaration());
                self.kept(&quote!(#cx.callback::<#ty>(|cx, __args| {
                    #kept
                    let __message: Option<String> = #message;
                    Err(rt::Error::unwind(__message.unwrap_or_default()))
                })))
            }
            GuestOperand::Filled(_) => self.message(expr),
            GuestOperand::Apply { pointer, args, .. } => {
                let pointer = self.natural(pointer);
                let values = args.iter().map(|(arg, ty)| self.value(arg, ty));
                quote!({ let __call = (#pointer, (#(#values,)*)); #cx.call_ptr(__call.0, __call.1)? })
            }
            GuestOperand::Call { function, args, .. } => self.call(*function, args),
        }
    }

    fn call(&self, function: usize, args: &[(GuestExpr, Type)]) -> TokenStream {
        let (cx, name) = (&self.cx, &self.rust.functions[function]);
        let signature = self.rust.interface.functions[function].signature.as_ref().ok();
        let variadic = signature.filter(|it| it.variadic).map(|it| it.params.len());
        let (fixed, more) = args.split_at(variadic.unwrap_or(args.len()));
        let more = more.iter().map(|(arg, ty)| {
            let (value, ty) = (self.value(arg, ty), self.rust.ty(ty));
            quote!(<rt::VarArg as From<#ty>>::from(#value))
        });
        let more = variadic.map(|_| quote!(&[#(#more),*]));
        let values: Vec<_> =
            fixed.iter().map(|(arg, ty)| self.value(arg, ty)).chain(more).collect();
        if args.iter().all(|(arg, _)| {
            matches!(arg, Expr::Number(_) | Expr::Null | Expr::Operand(GuestOperand::Variable(..)))
        }) {
            return quote!(#cx.raw().#name(#(#values),*)?);
        }
        // An argument that uses the context is evaluated before the call borrows it.
        let indices = (0..values.len()).map(syn::Index::from);
        quote!({ let args = (#(#values,)*); #cx.raw().#name(#(args.#indices),*)? })
    }
}
