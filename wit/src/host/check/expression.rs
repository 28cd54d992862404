//! Resolves the names in an expression and checks its types.

use super::{Checked, Checker, is_integer};
use crate::host::plan::{Expr, Variable};
use crate::interface::{Struct, Type, TypeKind, Value};
use crate::names::suggestion;
use crate::recipe::{Expression, Operator, Term};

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
        let sort = self
            .sort(ty)
            .ok_or_else(|| format!("{key}: only an integer or a pointer can have a value"))?;
        self.expression(key, expression, scope, sort)
    }

    pub(super) fn constant(&self, name: &str) -> Option<i128> {
        let constant = self.interface.constants.iter().find(|constant| constant.name == name);
        match constant.map(|constant| &constant.value) {
            Some(Value::Integer(value)) => Some(*value),
            _ => self.variants().find(|(other, _)| *other == name).map(|(_, value)| value),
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

    fn variants(&self) -> impl Iterator<Item = (&'a str, i128)> {
        let enums = self.interface.types.values().filter_map(|def| match &def.kind {
            TypeKind::Enum(def) => Some(&def.variants),
            _ => None,
        });
        enums.flatten().map(|variant| (&*variant.name, variant.value))
    }

    fn term(&self, term: &Term, scope: &Scope) -> Checked<Expr> {
        match term {
            Term::Number(number) => Ok(Expr::Number(*number)),
            Term::Name(name) => self.name(name, scope),
            Term::Call(name, args) if name == "sizeof" => match &**args {
                [Term::Name(ty)] => match self.interface.layout(&Type::Named(ty.clone())) {
                    Some(layout) => Ok(Expr::Number(layout.size.into())),
                    None => Err(format!("the library has no type `{ty}` with a size")),
                },
                _ => Err("`sizeof` takes the name of a type".to_owned()),
            },
            Term::Call(name, args) => self.call(name, args, scope),
            Term::Field(base, name) => {
                let base = self.term(base, scope)?;
                let (def, fields) = base
                    .ty()
                    .and_then(|ty| self.pointed_struct(ty))
                    .ok_or("`->` needs a pointer to a struct")?;
                let field = field_index(def, fields, name)?;
                let ty = fields.fields[field].ty.clone();
                Ok(Expr::Field { base: Box::new(base), def: def.to_owned(), field, ty })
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
        self.constant(name).map(Expr::Number).ok_or_else(|| {
            let constants = self.interface.constants.iter().map(|constant| &*constant.name);
            let known = scope.iter().map(|(name, ..)| &**name).chain(constants);
            let nearest = suggestion(name, known.chain(self.variants().map(|(name, _)| name)));
            format!("`{name}` is no constant, and no parameter whose value is known at that point{nearest}")
        })
    }

    fn call(&self, name: &str, args: &[Term], scope: &Scope) -> Checked<Expr> {
        let (function, signature) = self.bound(name)?;
        if signature.variadic || args.len() != signature.params.len() {
            return Err(format!("`{name}` takes {} arguments", signature.params.len()));
        }
        let args = args.iter().zip(&signature.params).map(|(arg, param)| {
            let sort = self.sort(&param.ty).ok_or("only integers and pointers can be passed")?;
            Ok((self.expect(self.term(arg, scope)?, sort)?, param.ty.clone()))
        });
        let function =
            self.interface.functions.iter().position(|other| other.name == function.name);
        Ok(Expr::Call {
            function: function.unwrap_or_default(),
            args: args.collect::<Checked<_>>()?,
            result: signature.result.clone(),
        })
    }

    fn sort(&self, ty: &Type) -> Option<Sort> {
        match self.interface.resolve(ty) {
            Type::Pointer(_) | Type::Function(_) => Some(Sort::Pointer),
            other => is_integer(self.interface, other).then_some(Sort::Integer),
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
