//! Checks the expressions of shims, whose operands the host must know without asking the guest.

use super::model::{HostExpr, HostOperand, ShimChecker};
use super::site::{Scope, position};
use crate::abi::{self, Flat, Passing};
use crate::contract::checker::{Checked, field_index};
use crate::contract::expression::{Expr, Operand, Sort};
use crate::interface::{Interface, Scalar, Type};
use crate::recipe::{Expression, Term};

/// How deeply the formulas of functions may call each other.
const MAX_DEPTH: usize = 4;

impl Operand for HostOperand {
    const CAN_DIVIDE: bool = true;

    fn has_sort(&self, _: &Interface, sort: Sort) -> bool {
        sort == Sort::Integer || matches!(self, Self::Address(_))
    }
}

/// What the names in an expression stand for.
struct Names<'s> {
    scope: &'s Scope<'s>,
    /// The arguments of the formula that is being expanded, and how many formulas are around it.
    args: &'s [(&'s str, HostExpr)],
    depth: usize,
}

impl ShimChecker<'_> {
    pub(super) fn expression(
        &self,
        key: &str,
        it: &Expression,
        scope: &Scope,
    ) -> Checked<HostExpr> {
        let checked = self.term(&it.term, &Names { scope, args: &[], depth: 0 });
        checked.map_err(|why| format!("in `{key}`, {why}"))
    }

    pub(super) fn optional_expression(
        &self,
        key: &str,
        expression: Option<&Expression>,
        scope: &Scope,
    ) -> Checked<Option<HostExpr>> {
        expression.map(|it| self.expression(key, it, scope)).transpose()
    }

    pub(super) fn constant(&self, key: &str, expression: &Expression) -> Checked<i128> {
        let value = self.expression(key, expression, &[])?.constant();
        value.ok_or_else(|| format!("in `{key}`, `{}` has no constant value", expression.text))
    }

    fn term(&self, term: &Term, names: &Names) -> Checked<HostExpr> {
        self.arithmetic(term, &|term| match term {
            Term::Name(name) if position(names.scope, name).is_err() => self.name(name, names),
            Term::Call(name, args) => match (&**name, &args[..]) {
                ("sum", [Term::Name(array)]) => self.sum(array, names.scope).map(Expr::Operand),
                _ => self.formula(name, args, names),
            },
            _ => self.slot_value(term, names.scope).map(Expr::Operand),
        })
    }

    /// A name that is not that of a slot.
    fn name(&self, name: &str, names: &Names) -> Checked<HostExpr> {
        if let Some((_, argument)) = names.args.iter().find(|(other, _)| *other == name) {
            return Ok(argument.clone());
        }
        self.named_constant(name, names.scope.iter().map(|(name, _)| *name)).or_else(|why| {
            let is_told = self.recipe.functions.values().any(|it| it.tells.contains_key(name));
            if is_told { Ok(Expr::Operand(HostOperand::Told(name.to_owned()))) } else { Err(why) }
        })
    }

    fn slot_value(&self, term: &Term, scope: &Scope) -> Checked<HostOperand> {
        let (interface, (path, ty)) = (self.interface, self.path(term, scope)?);
        let is_result = matches!(term, Term::Name(name) if name == "return");
        match abi::passing(interface, ty) {
            Passing::Direct(Flat::Pointer) if is_result => Ok(HostOperand::Address(path[0])),
            // A result may be a struct around one integer.
            Passing::Direct(Flat::Number(number)) if is_result && Scalar::is_integer(number) => {
                Ok(HostOperand::Integer(path))
            }
            _ if interface.is_integer(interface.through_pointer(ty)) => {
                Ok(HostOperand::Integer(path))
            }
            _ => Err("only integers can be computed with".to_owned()),
        }
    }

    fn sum(&self, array: &str, scope: &Scope) -> Checked<HostOperand> {
        let slot = position(scope, array)?;
        match self.interface.pointer(scope[slot].1).map(|it| self.interface.resolve(&it.to)) {
            Some(Type::Scalar(of)) if of.is_integer() => Ok(HostOperand::Sum(slot, *of)),
            _ => Err(format!("`{array}` is not an array of integers")),
        }
    }

    /// Expands the call of a function whose result the recipe gives as a formula.
    fn formula(&self, name: &str, args: &[Term], names: &Names) -> Checked<HostExpr> {
        let formula =
            self.recipe.functions.get(name).and_then(|it| it.returns.as_ref()?.value.as_ref());
        let (Some(formula), Ok((_, signature)), ..MAX_DEPTH) =
            (formula, self.bound(name), names.depth)
        else {
            return Err(format!(
                "the guest would have a say through `{name}`; give that function's result as `returns.value`"
            ));
        };
        if args.len() != signature.params.len() {
            return Err(format!("`{name}` takes {} arguments", signature.params.len()));
        }
        let args = signature.params.iter().zip(args);
        let args = args.map(|(param, arg)| Ok((&*param.name, self.term(arg, names)?)));
        let args = &args.collect::<Checked<Vec<_>>>()?;
        self.term(&formula.term, &Names { scope: &[], args, depth: names.depth + 1 })
    }

    /// The slot and the fields that lead to a value, and its type.
    pub(super) fn path<'s>(
        &'s self,
        term: &Term,
        scope: &Scope<'s>,
    ) -> Checked<(Vec<usize>, &'s Type)> {
        match term {
            Term::Name(name) => position(scope, name).map(|slot| (vec![slot], scope[slot].1)),
            Term::Field(base, field) => {
                let (mut path, ty) = self.path(base, scope)?;
                let (name, def) = self.structure(self.interface.through_pointer(ty))?;
                let index = field_index(name, def, field)?;
                path.push(index);
                Ok((path, &def.fields[index].ty))
            }
            _ => Err("a shim can read only a parameter or its fields".to_owned()),
        }
    }
}
