//! Checks the expressions of methods, whose operands may call the guest and read its memory.

use super::model::{GuestExpr, GuestOperand, MethodChecker, Variable};
use crate::contract::checker::{Checked, field_index};
use crate::contract::expression::{Expr, Operand, Sort};
use crate::interface::{Interface, Scalar, Signature, Struct, Type};
use crate::recipe::{Expression, Term};

/// The variables that an expression can name.
pub type Scope = [(String, Variable, Type)];

impl Operand for GuestOperand {
    const CAN_DIVIDE: bool = false;

    fn has_sort(&self, interface: &Interface, sort: Sort) -> bool {
        self.ty().and_then(|ty| sort_of(interface, ty)) == Some(sort)
    }
}

fn sort_of(interface: &Interface, ty: &Type) -> Option<Sort> {
    let integer = interface.is_integer(ty).then_some(Sort::Integer);
    integer.or(interface.is_pointer(ty).then_some(Sort::Pointer))
}

/// Adds to a problem the key and the text of the expression that has it.
pub fn at_key<T>(key: &str, expression: &Expression, checked: Checked<T>) -> Checked<T> {
    checked.map_err(|problem| format!("{key} = \"{}\": {problem}", expression.text))
}

impl<'a> MethodChecker<'a> {
    pub(super) fn integer(&self, key: &str, it: &Expression, scope: &Scope) -> Checked<GuestExpr> {
        at_key(key, it, self.term(&it.term, scope).and_then(|it| self.expect(it, Sort::Integer)))
    }

    pub(super) fn optional_integer(
        &self,
        key: &str,
        expression: &Option<Expression>,
        scope: &Scope,
    ) -> Checked<Option<GuestExpr>> {
        expression.as_ref().map(|it| self.integer(key, it, scope)).transpose()
    }

    /// An assignment to a field, or a call whose result is dropped.
    pub(super) fn statement(&self, expression: &Expression, scope: &Scope) -> Checked<GuestExpr> {
        let checked = match &expression.term {
            Term::Assign(place, value) => self.term(place, scope).and_then(|place| match place {
                Expr::Operand(GuestOperand::Read(at, ty)) => {
                    Ok(GuestOperand::Write(at, Box::new(self.passed(value, scope, &ty)?), ty)
                        .into())
                }
                _ => Err("only a field or a static can be assigned to".to_owned()),
            }),
            call @ (Term::Call(..) | Term::Apply(..)) => self.term(call, scope),
            _ => Err("an assignment or a call is needed".to_owned()),
        };
        checked.map_err(|problem| format!("\"{}\": {problem}", expression.text))
    }

    /// A C string, or a call that writes one to `text`.
    pub(super) fn message(&self, term: &Term, scope: &Scope) -> Checked<GuestExpr> {
        if !term.mentions("text") || scope.iter().any(|(name, ..)| name == "text") {
            return self.expect(self.term(term, scope)?, Sort::Pointer);
        }
        let text = ("text".to_owned(), Variable::Text, Type::pointer_to(Type::Scalar(Scalar::U8)));
        Ok(GuestOperand::Filled(Box::new(self.term(term, &[scope, &[text]].concat())?)).into())
    }

    /// An expression that is passed for a parameter of the type `ty`.
    pub(super) fn passed(&self, term: &Term, scope: &Scope, ty: &Type) -> Checked<GuestExpr> {
        if let (Term::Call(name, args), Type::Function(callback)) =
            (term, self.interface.resolve(ty))
            && let ("unwind", [message]) = (&**name, &**args)
        {
            let message = self.message(message, &self.callback_scope(callback)?)?;
            return Ok(GuestOperand::Unwind(Box::new(message), ty.clone()).into());
        }
        let sort = sort_of(self.interface, ty);
        let sort = sort.ok_or("only an integer or a pointer can have a value")?;
        self.expect(self.term(term, scope)?, sort)
    }

    /// The value at `address`. A struct or an array stands for its address.
    fn read(&self, address: GuestOperand, ty: &Type) -> GuestOperand {
        match self.interface.resolve(ty) {
            Type::Array(element, _) => {
                GuestOperand::Cast(Box::new(address.into()), Type::pointer_to((**element).clone()))
            }
            _ if self.interface.structure(ty).is_some() => address,
            _ => GuestOperand::Read(Box::new(address.into()), ty.clone()),
        }
    }

    /// The struct that `ty` points to, and its name, if its fields have aligned addresses.
    pub(super) fn pointed_struct(&self, ty: &Type) -> Option<(&'a str, &'a Struct)> {
        let found = self.interface.structure(&self.interface.pointer(ty)?.to);
        found.filter(|(_, def)| def.packed.is_none() && self.interface.struct_layout(def).is_some())
    }

    pub(super) fn term(&self, term: &Term, scope: &Scope) -> Checked<GuestExpr> {
        self.arithmetic(term, &|term| self.operand(term, scope))
    }

    fn operand(&self, term: &Term, scope: &Scope) -> Checked<GuestExpr> {
        let operand = match term {
            Term::Name(name) => return self.name(name, scope),
            Term::Call(name, args) if name == "new" => {
                GuestOperand::New(Type::pointer_to(self.type_argument(name, args)?.0))
            }
            Term::Call(name, args) if name == "end" => match &**args {
                [Term::Name(input)] => return self.name(&format!("end({input})"), scope),
                _ => return Err("`end` takes the name of an input".to_owned()),
            },
            Term::Call(name, args) => {
                let ((function, _), (_, signature)) = (self.declared(name)?, self.bound(name)?);
                let args = self.arguments(signature, args, scope);
                let args = args.map_err(|problem| format!("`{name}`: {problem}"))?;
                GuestOperand::Call { function, args, result: signature.result.clone() }
            }
            Term::Apply(pointer, args) => {
                let pointer = Box::new(self.term(pointer, scope)?);
                let Some(Type::Function(to)) = pointer.ty().map(|ty| self.interface.resolve(ty))
                else {
                    return Err("only a function pointer can be called".to_owned());
                };
                self.callback_scope(to)?;
                let (args, result) = (self.arguments(to, args, scope)?, to.result.clone());
                GuestOperand::Apply { pointer, args, result }
            }
            Term::Field(base, name) => {
                let base = Box::new(self.term(base, scope)?);
                let found = base.ty().and_then(|ty| self.pointed_struct(ty));
                let (def, fields) = found.ok_or("`->` needs a pointer to a struct")?;
                let field = field_index(def, fields, name)?;
                let value = &fields.fields[field].ty;
                let (def, ty) = (def.to_owned(), Type::pointer_to(value.clone()));
                self.read(GuestOperand::Field { base, def, field, ty }, value)
            }
            Term::Number(_) | Term::Assign(..) | Term::Binary(..) => return self.term(term, scope),
        };
        Ok(operand.into())
    }

    fn name(&self, name: &str, scope: &Scope) -> Checked<GuestExpr> {
        if let Some((_, variable, ty)) = scope.iter().find(|(other, ..)| other == name) {
            return Ok(GuestExpr::variable(*variable, ty.clone()));
        }
        let Some(index) = self.interface.statics.iter().position(|it| it.name == name) else {
            return self.named_constant(name, scope.iter().map(|(name, ..)| &**name));
        };
        let ty = &self.interface.statics[index].ty;
        Ok(self.read(GuestOperand::Static(index, Type::pointer_to(ty.clone())), ty).into())
    }

    fn arguments(
        &self,
        to: &Signature,
        args: &[Term],
        scope: &Scope,
    ) -> Checked<Vec<(GuestExpr, Type)>> {
        if args.len() < to.params.len() || (args.len() > to.params.len() && !to.variadic) {
            return Err(format!("it takes {} arguments", to.params.len()));
        }
        let args = args.iter().enumerate().map(|(index, arg)| {
            let ty = match to.params.get(index) {
                Some(param) => param.ty.clone(),
                None => self.term(arg, scope)?.ty().cloned().unwrap_or(Type::Scalar(Scalar::I32)),
            };
            Ok((self.passed(arg, scope, &ty)?, ty))
        });
        args.collect()
    }
}
