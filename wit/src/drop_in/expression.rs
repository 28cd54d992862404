//! A recipe's expressions, in the form that the host evaluates.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::layout::scalar_constant;
use super::{Mapped, Scope, Tables, number, position};
use crate::interface::Type;
use crate::recipe::{Expression, Term};

/// How deeply the formulas of functions may call each other.
const MAX_DEPTH: usize = 4;

impl<'a> Tables<'a> {
    pub(super) fn expression(
        &self,
        key: &str,
        it: &Expression,
        scope: &Scope<'a>,
    ) -> Mapped<TokenStream> {
        self.term(&it.term, scope, &[], 0).map_err(|why| format!("in `{key}`, {why}"))
    }

    /// A number, or the name of one.
    pub(super) fn constant(&self, expression: &Expression) -> Mapped<i128> {
        self.fold(&expression.term).ok_or_else(|| format!("`{}` is no constant", expression.text))
    }

    fn fold(&self, term: &Term) -> Option<i128> {
        match term {
            Term::Number(value) => Some(*value),
            Term::Name(name) if name == "null" => Some(0),
            Term::Name(name) => self.interface.constant(name),
            Term::Binary(left, crate::recipe::Operator::Subtract, right) => {
                self.fold(left)?.checked_sub(self.fold(right)?)
            }
            _ => None,
        }
    }

    /// `bound` has the arguments of the formula that `term` is a part of.
    fn term(
        &self,
        term: &Term,
        scope: &Scope<'a>,
        bound: &[(&str, TokenStream)],
        depth: usize,
    ) -> Mapped<TokenStream> {
        let is_told =
            |name: &str| self.recipe.functions.values().any(|it| it.tells.contains_key(name));
        match term {
            Term::Name(name) if position(scope, name).is_err() => {
                match (bound.iter().find(|(other, _)| other == name), self.fold(term).map(number)) {
                    (Some((_, argument)), _) => Ok(argument.clone()),
                    (_, Some(value)) => Ok(quote!(Int(#value))),
                    _ if is_told(name) => Ok(quote!(Told(#name))),
                    _ => position(scope, name).map(|_| quote!()),
                }
            }
            Term::Number(value) => {
                let value = number(*value);
                Ok(quote!(Int(#value)))
            }
            Term::Name(_) | Term::Field(..) => {
                let (path, ty) = self.path(term, scope)?;
                let is_result = *term == Term::Name("return".to_owned());
                if !is_result && !self.interface.is_integer(self.interface.through_pointer(ty)) {
                    return Err("only integers can be computed with".to_owned());
                }
                let path = path.into_iter().map(number);
                Ok(quote!(At(&[#(#path),*])))
            }
            Term::Binary(left, operator, right) => {
                let left = self.term(left, scope, bound, depth)?;
                let right = self.term(right, scope, bound, depth)?;
                let operator = format_ident!("{}", format!("{operator:?}"));
                Ok(quote!(Expr::Op(&#left, Op::#operator, &#right)))
            }
            Term::Call(name, args) => match (&**name, &args[..]) {
                ("sum", [Term::Name(array)]) => {
                    let slot = position(scope, array)?;
                    let element = self.interface.pointer(scope[slot].1).map(|it| &it.to);
                    let of = match element.map(|it| self.interface.resolve(it)) {
                        Some(Type::Scalar(of)) if of.is_integer() => scalar_constant(*of),
                        _ => return Err(format!("`{array}` is not an array of integers")),
                    };
                    let slot = number(slot);
                    Ok(quote!(Sum(#slot, &#of)))
                }
                _ => self.formula(name, args, scope, bound, depth),
            },
            Term::Apply(..) | Term::Assign(..) => Err("a shim cannot do that".to_owned()),
        }
    }

    /// A call of a function whose result the recipe gives.
    fn formula(
        &self,
        name: &str,
        args: &[Term],
        scope: &Scope<'a>,
        bound: &[(&str, TokenStream)],
        depth: usize,
    ) -> Mapped<TokenStream> {
        let formula =
            self.recipe.functions.get(name).and_then(|it| it.returns.as_ref()?.value.as_ref());
        let signature = self.interface.function(name).and_then(|it| it.signature.as_ref().ok());
        let (Some(formula), Some(signature), ..MAX_DEPTH) = (formula, signature, depth) else {
            return Err(format!(
                "the guest would have a say through `{name}`; give that function's result as `returns.value`"
            ));
        };
        if args.len() != signature.params.len() {
            return Err(format!("`{name}` takes {} arguments", signature.params.len()));
        }
        let args = signature.params.iter().zip(args);
        let args =
            args.map(|(param, arg)| Ok((&*param.name, self.term(arg, scope, bound, depth)?)));
        self.term(&formula.term, &[], &args.collect::<Mapped<Vec<_>>>()?, depth + 1)
    }

    /// The slot and the fields that lead to a value, and its type.
    pub(super) fn path(&self, term: &Term, scope: &Scope<'a>) -> Mapped<(Vec<usize>, &'a Type)> {
        match term {
            Term::Name(name) => position(scope, name).map(|slot| (vec![slot], scope[slot].1)),
            Term::Field(base, field) => {
                let (mut path, ty) = self.path(base, scope)?;
                let (_, def) = self.structure(self.interface.through_pointer(ty))?;
                let fields = super::fields::scope(def);
                let slot = position(&fields, field)?;
                path.push(slot);
                Ok((path, fields[slot].1))
            }
            _ => Err("only a parameter has fields".to_owned()),
        }
    }
}
