//! Resolves the names in an expression and checks its types.

use super::{Checked, Checker};
use crate::host::plan::{Expr, Variable};
use crate::interface::{Scalar, Signature, Struct, Type, TypeKind};
use crate::recipe::{Expression, Operator, Term};
use crate::spelling::suggestion;

/// The variables that an expression can name.
pub type Scope = [(String, Variable, Type)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    /// An integer, or a condition, which is 0 or 1.
    Integer,
    Pointer,
}

impl<'a> Checker<'a> {
    /// `key` is where the recipe has the expression.
    pub(super) fn expression(
        &self,
        key: &str,
        expression: &Expression,
        scope: &Scope,
        sort: Sort,
    ) -> Checked<Expr> {
        let checked = self.term(&expression.term, scope).and_then(|expr| self.expect(expr, sort));
        checked.map_err(|problem| format!("{key} = \"{}\": {problem}", expression.text))
    }

    /// An expression that is passed for a parameter of the type `ty`.
    pub(super) fn value(
        &self,
        key: &str,
        expression: &Expression,
        scope: &Scope,
        ty: &Type,
    ) -> Checked<Expr> {
        let checked = self.passed(&expression.term, scope, ty);
        checked.map_err(|problem| format!("{key} = \"{}\": {problem}", expression.text))
    }

    /// An assignment to a field, or a call whose result is dropped.
    pub(super) fn statement(&self, expression: &Expression, scope: &Scope) -> Checked<Expr> {
        let checked = match &expression.term {
            Term::Assign(place, value) => self.term(place, scope).and_then(|place| match place {
                Expr::Read(at, ty) => {
                    Ok(Expr::Write(at, Box::new(self.passed(value, scope, &ty)?), ty))
                }
                _ => Err("only a field or a static can be assigned to".to_owned()),
            }),
            call @ (Term::Call(..) | Term::Apply(..)) => self.term(call, scope),
            _ => Err("an assignment or a call is needed".to_owned()),
        };
        checked.map_err(|problem| format!("\"{}\": {problem}", expression.text))
    }

    /// A C string, or a call that writes one to `text`.
    pub(super) fn message(&self, term: &Term, scope: &Scope) -> Checked<Expr> {
        if !term.mentions("text") || scope.iter().any(|(name, ..)| name == "text") {
            return self.expect(self.term(term, scope)?, Sort::Pointer);
        }
        let text = ("text".to_owned(), Variable::Text, Type::pointer_to(Type::Scalar(Scalar::U8)));
        Ok(Expr::Filled(Box::new(self.term(term, &[scope, &[text]].concat())?)))
    }

    fn passed(&self, term: &Term, scope: &Scope, ty: &Type) -> Checked<Expr> {
        if let (Term::Call(name, args), Type::Function(callback)) =
            (term, self.interface.resolve(ty))
            && let ("unwind", [message]) = (&**name, &**args)
        {
            let message = self.message(message, &self.callback_scope(callback)?)?;
            return Ok(Expr::Unwind(Box::new(message), ty.clone()));
        }
        let sort = self.sort(ty).ok_or("only an integer or a pointer can have a value")?;
        self.expect(self.term(term, scope)?, sort)
    }

    /// The value at `address`. A struct or an array stands for its address.
    fn read(&self, address: Expr, ty: &Type) -> Expr {
        match (self.interface.resolve(ty), self.interface.definition(ty)) {
            (Type::Array(element, _), _) => {
                Expr::Cast(Box::new(address), Type::pointer_to((**element).clone()))
            }
            (_, Some(TypeKind::Struct(_))) => address,
            _ => Expr::Read(Box::new(address), ty.clone()),
        }
    }

    /// The struct that `ty` points to, and its name.
    pub(super) fn pointed_struct(&self, ty: &Type) -> Option<(&'a str, &'a Struct)> {
        let Type::Named(name) = self.interface.resolve(&self.interface.pointer(ty)?.to) else {
            return None;
        };
        match self.interface.types.get_key_value(name)? {
            (name, crate::interface::TypeDef { kind: TypeKind::Struct(def), .. })
                if def.packed.is_none() =>
            {
                self.interface.struct_layout(def).map(|_| (&**name, def))
            }
            _ => None,
        }
    }

    pub(super) fn term(&self, term: &Term, scope: &Scope) -> Checked<Expr> {
        match term {
            Term::Number(number) => Ok(Expr::Number(*number)),
            Term::Name(name) => self.name(name, scope),
            Term::Call(name, args) if name == "sizeof" || name == "new" => match &**args {
                [Term::Name(ty)] => match self.interface.layout(&Type::Named(ty.clone())) {
                    Some(layout) if name == "sizeof" => Ok(Expr::Number(layout.size.into())),
                    Some(_) => Ok(Expr::New(Type::pointer_to(Type::Named(ty.clone())))),
                    None => Err(format!("the library has no type `{ty}` with a size")),
                },
                _ => Err(format!("`{name}` takes the name of a type")),
            },
            Term::Call(name, args) if name == "end" => match &**args {
                [Term::Name(input)] => self.name(&format!("end({input})"), scope),
                _ => Err("`end` takes the name of an input".to_owned()),
            },
            Term::Call(name, args) => self.call(name, args, scope),
            Term::Apply(pointer, args) => {
                let pointer = Box::new(self.term(pointer, scope)?);
                let Some(Type::Function(to)) = pointer.ty().map(|ty| self.interface.resolve(ty))
                else {
                    return Err("only a function pointer can be called".to_owned());
                };
                self.callback_scope(to)?;
                let (args, result) = (self.arguments(to, args, scope)?, to.result.clone());
                Ok(Expr::Apply { pointer, args, result })
            }
            Term::Assign(..) => Err("an assignment has no value".to_owned()),
            Term::Field(base, name) => {
                let base = self.term(base, scope)?;
                let (def, fields) = base
                    .ty()
                    .and_then(|ty| self.pointed_struct(ty))
                    .ok_or("`->` needs a pointer to a struct")?;
                let field = field_index(def, fields, name)?;
                let value = &fields.fields[field].ty;
                let (base, ty) = (Box::new(base), Type::pointer_to(value.clone()));
                Ok(self.read(Expr::Field { base, def: def.to_owned(), field, ty }, value))
            }
            Term::Binary(left, operator, right) => {
                let (left, right) = (self.term(left, scope)?, self.term(right, scope)?);
                let with_null = matches!(
                    (operator, &right),
                    (Operator::Equal | Operator::NotEqual, Expr::Null)
                );
                if *operator == Operator::Divide && !matches!(right, Expr::Number(1..)) {
                    return Err("a divisor must be a positive constant".to_owned());
                }
                let sort =
                    if with_null && left.ty().is_some() { Sort::Pointer } else { Sort::Integer };
                Ok(Expr::Binary(
                    Box::new(self.expect(left, sort)?),
                    *operator,
                    Box::new(self.expect(right, sort)?),
                ))
            }
        }
    }

    fn name(&self, name: &str, scope: &Scope) -> Checked<Expr> {
        if let Some((_, variable, ty)) = scope.iter().find(|(other, ..)| other == name) {
            return Ok(Expr::Variable(*variable, ty.clone()));
        }
        if name == "null" {
            return Ok(Expr::Null);
        }
        if let Some(index) = self.interface.statics.iter().position(|it| it.name == name) {
            let ty = &self.interface.statics[index].ty;
            return Ok(self.read(Expr::Static(index, Type::pointer_to(ty.clone())), ty));
        }
        self.interface.constant(name).map(Expr::Number).ok_or_else(|| {
            let constants = self.interface.constants.iter().map(|constant| &*constant.name);
            let known = scope.iter().map(|(name, ..)| &**name).chain(constants);
            let nearest = suggestion(name, known.chain(self.interface.variants().map(|(name, _)| name)));
            format!("`{name}` is no constant, and no parameter whose value is known at that point{nearest}")
        })
    }

    fn call(&self, name: &str, args: &[Term], scope: &Scope) -> Checked<Expr> {
        let (function, signature) = self.bound(name)?;
        let args = self.arguments(signature, args, scope);
        let function =
            self.interface.functions.iter().position(|other| other.name == function.name);
        Ok(Expr::Call {
            function: function.unwrap_or_default(),
            args: args.map_err(|problem| format!("`{name}`: {problem}"))?,
            result: signature.result.clone(),
        })
    }

    fn arguments(
        &self,
        to: &Signature,
        args: &[Term],
        scope: &Scope,
    ) -> Checked<Vec<(Expr, Type)>> {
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

    pub(super) fn sort(&self, ty: &Type) -> Option<Sort> {
        match self.interface.resolve(ty) {
            Type::Pointer(_) | Type::Function(_) => Some(Sort::Pointer),
            other => self.interface.is_integer(other).then_some(Sort::Integer),
        }
    }

    /// A number will do for a pointer too, as with `(destructor) -1`.
    fn expect(&self, expr: Expr, sort: Sort) -> Checked<Expr> {
        let actual = match &expr {
            Expr::Number(_) => Some(sort),
            Expr::Null => Some(Sort::Pointer),
            other => other.ty().map_or(Some(Sort::Integer), |ty| self.sort(ty)),
        };
        match sort {
            _ if actual == Some(sort) => Ok(expr),
            Sort::Integer => {
                Err("an integer is needed; compare a pointer with `== null`".to_owned())
            }
            Sort::Pointer => Err("a pointer or `null` is needed".to_owned()),
        }
    }
}

pub fn field_index(def_name: &str, def: &Struct, name: &str) -> Checked<usize> {
    def.fields.iter().position(|field| field.name == name).ok_or_else(|| {
        let nearest = suggestion(name, def.fields.iter().map(|field| &*field.name));
        format!("`{def_name}` has no field `{name}`{nearest}")
    })
}
