//! Finds the methods whose result a handle can remember until it is next passed as `&mut`.

use syn::{BinOp, Expr, Member, Stmt, UnOp};

use crate::rust::model::Def;
use crate::rust::model::names::{self, Meaning, SCALARS};
use crate::syntax::{last_name, spell};

/// Whether a body works out its value from literals and from those fields of `self` that no shared
/// reference can change.
pub fn only_reads(body: &syn::Block, of: Def) -> bool {
    matches!(&body.stmts[..], [Stmt::Expr(value, None)] if is_fixed(value, of))
}

fn is_fixed(value: &Expr, of: Def) -> bool {
    match value {
        Expr::Lit(_) => true,
        Expr::Paren(it) => is_fixed(&it.expr, of),
        Expr::Cast(it) => is_fixed(&it.expr, of),
        Expr::Unary(it) => !matches!(it.op, UnOp::Deref(_)) && is_fixed(&it.expr, of),
        Expr::Binary(it) => {
            use BinOp::*;
            matches!(
                it.op,
                Add(_)
                    | Sub(_)
                    | Mul(_)
                    | And(_)
                    | Or(_)
                    | BitAnd(_)
                    | Eq(_)
                    | Ne(_)
                    | Lt(_)
                    | Gt(_)
            ) && is_fixed(&it.left, of)
                && is_fixed(&it.right, of)
        }
        Expr::MethodCall(it) if it.method == "len" || it.method == "is_empty" => {
            field(&it.receiver, of).is_some_and(|name| name == "Vec" || name == "String")
        }
        _ => field(value, of).is_some_and(|name| SCALARS.contains(&&*name)),
    }
}

/// The name of the standard library's type that a field of `self` has.
fn field(value: &Expr, of: Def) -> Option<String> {
    let Expr::Field(access) = value else { return None };
    let field = match &access.member {
        _ if spell(&access.base) != "self" => return None,
        Member::Named(name) => {
            of.fields().into_iter().find(|it| it.ident.as_ref() == Some(name))?
        }
        Member::Unnamed(position) => *of.fields().get(position.index as usize)?,
    };
    let syn::Type::Path(ty) = &field.ty else { return None };
    let is_standard =
        matches!(names::type_at(of.scope(), &ty.path), None | Some(Meaning::Standard(_)));
    last_name(&field.ty).filter(|_| is_standard).map(ToString::to_string)
}
