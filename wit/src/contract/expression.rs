//! The one tree for a recipe's expressions, its typing rules and its meaning.
//!
//! An expression is exact arithmetic on 128-bit integers, as [`Operator::apply`] defines it. One
//! that overflows or divides by zero has no value, and a call that depends on it fails.
//!
//! Methods and shims differ in their *operands*, which are the parts whose values are known only at
//! run time. A method may ask the guest for one. A shim may not, because its lengths bound accesses
//! to the caller's memory.

use wasmify_runtime::__private::drop_in::Operator;

use super::checker::{Checked, Checker};
use crate::interface::{Interface, Type};
use crate::recipe::Term;
use crate::spelling::suggestion;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr<O> {
    Number(i128),
    Null,
    Operand(O),
    Binary(Box<Expr<O>>, Operator, Box<Expr<O>>),
}

/// The two kinds of value that the typing rules tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    /// An integer, or a condition, which is 0 or 1.
    Integer,
    Pointer,
}

pub trait Operand {
    /// Whether a divisor may be something other than a positive constant.
    const CAN_DIVIDE: bool;

    fn has_sort(&self, interface: &Interface, sort: Sort) -> bool;
}

impl<O> Expr<O> {
    /// The value of an expression that has no operands.
    pub(in crate::contract) fn constant(&self) -> Option<i128> {
        match self {
            Expr::Number(value) => Some(*value),
            Expr::Null => Some(0),
            Expr::Operand(_) => None,
            Expr::Binary(left, operator, right) => {
                operator.apply(left.constant()?, right.constant()?)
            }
        }
    }
}

impl<C> Checker<'_, C> {
    /// Checks the literals and operators of `term`, and leaves every other part to `operand`.
    pub fn arithmetic<O: Operand>(
        &self,
        term: &Term,
        operand: &dyn Fn(&Term) -> Checked<Expr<O>>,
    ) -> Checked<Expr<O>> {
        match term {
            Term::Number(number) => Ok(Expr::Number(*number)),
            Term::Call(name, args) if name == "sizeof" => {
                self.type_argument(name, args).map(|(_, size)| Expr::Number(size.into()))
            }
            Term::Assign(..) => Err("an assignment has no value".to_owned()),
            Term::Binary(left, operator, right) => {
                let (left, right) =
                    (self.arithmetic(left, operand)?, self.arithmetic(right, operand)?);
                let may_divide = match right {
                    Expr::Number(divisor) => divisor > 0,
                    _ => O::CAN_DIVIDE,
                };
                if *operator == Operator::Divide && !may_divide {
                    return Err("a divisor must be a positive constant".to_owned());
                }
                let sort = match (&left, operator, &right) {
                    (Expr::Operand(_), Operator::Equal | Operator::NotEqual, Expr::Null) => {
                        Sort::Pointer
                    }
                    _ => Sort::Integer,
                };
                let (left, right) = (self.expect(left, sort)?, self.expect(right, sort)?);
                Ok(Expr::Binary(Box::new(left), *operator, Box::new(right)))
            }
            Term::Name(_) | Term::Call(..) | Term::Field(..) | Term::Apply(..) => operand(term),
        }
    }

    /// The type that `sizeof` or `new` is given, and its size.
    pub fn type_argument(&self, function: &str, args: &[Term]) -> Checked<(Type, u32)> {
        let [Term::Name(name)] = args else {
            return Err(format!("`{function}` takes the name of a type"));
        };
        let ty = Type::Named(name.clone());
        match self.interface.layout(&ty) {
            Some(layout) => Ok((ty, layout.size)),
            None => Err(format!("the library has no type `{name}` with a size")),
        }
    }

    /// `null`, or one of the library's constants. The `variables` only serve the error's hint.
    pub fn named_constant<'v, O>(
        &'v self,
        name: &str,
        variables: impl Iterator<Item = &'v str>,
    ) -> Checked<Expr<O>> {
        if name == "null" {
            return Ok(Expr::Null);
        }
        self.interface.constant(name).map(Expr::Number).ok_or_else(|| {
            let constants = self.interface.constants.iter().map(|constant| &*constant.name);
            let variants = self.interface.variants().map(|(name, _)| name);
            let nearest = suggestion(name, variables.chain(constants).chain(variants));
            format!("`{name}` is no constant, and no parameter whose value is known at that point{nearest}")
        })
    }

    /// A number has both sorts, as in C's `(destructor) -1`.
    pub fn expect<O: Operand>(&self, expr: Expr<O>, sort: Sort) -> Checked<Expr<O>> {
        let fits = match &expr {
            Expr::Number(_) => true,
            Expr::Null => sort == Sort::Pointer,
            Expr::Operand(operand) => operand.has_sort(self.interface, sort),
            Expr::Binary(..) => sort == Sort::Integer,
        };
        match sort {
            _ if fits => Ok(expr),
            Sort::Integer => {
                Err("an integer is needed; compare a pointer with `== null`".to_owned())
            }
            Sort::Pointer => Err("a pointer or `null` is needed".to_owned()),
        }
    }
}
