//! Evaluates constant expressions as the guest would.

use syn::{BinOp, Expr, UnOp};
use wasmify_wit::interface::{Scalar, Type};

use super::index::{DefId, DefKind, Namespace, text};
use super::resolve::Resolved;
use super::types::{Argument, Scope, type_argument};
use super::value::{ConstValue, cast, is_bytes, limit, literal, typed, wrap};
use super::{MAX_DEPTH, Reader, standard};

/// A scope, with the variables of the `const fn` or the block that is being evaluated.
#[derive(Clone)]
struct Frame {
    scope: Scope,
    locals: Vec<(String, ConstValue)>,
}

impl Reader<'_> {
    pub(super) fn integer(&mut self, scope: &Scope, expr: &Expr, ty: Scalar) -> Option<i128> {
        self.integer_in(&Frame { scope: scope.clone(), locals: Vec::new() }, expr, ty)
    }

    pub(super) fn value_of(&mut self, id: DefId) -> Option<ConstValue> {
        if let Some(known) = self.values.get(&id) {
            return known.clone();
        }
        self.values.insert(id, None);
        let DefKind::Constant(item) = &self.index.defs[id].clone().kind else { return None };
        let frame = Frame { scope: self.scope_of(id), locals: Vec::new() };
        let ty = self.scalar(&frame.scope, &item.ty);
        let value = self.evaluate(&frame, &item.expr, ty);
        self.values.insert(id, value.clone());
        value
    }

    /// The type as a number, with a pointer as its address.
    pub(super) fn scalar(&mut self, scope: &Scope, ty: &syn::Type) -> Option<Scalar> {
        let ty = self.lower(scope, ty).ok()?;
        match self.interface.resolve(&ty) {
            Type::Scalar(scalar) => Some(*scalar),
            Type::Pointer(_) | Type::Function(_) => Some(Scalar::Size),
            _ => None,
        }
    }

    fn evaluate(&mut self, frame: &Frame, expr: &Expr, ty: Option<Scalar>) -> Option<ConstValue> {
        if self.depth > MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let value = self.expression(frame, expr, ty);
        self.depth -= 1;
        value
    }

    fn expression(&mut self, frame: &Frame, expr: &Expr, ty: Option<Scalar>) -> Option<ConstValue> {
        match expr {
            Expr::Lit(expr) => literal(&expr.lit, ty),
            Expr::Paren(expr) => self.evaluate(frame, &expr.expr, ty),
            Expr::Block(syn::ExprBlock { block, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. })
            | Expr::Const(syn::ExprConst { block, .. }) => self.block(frame.clone(), block, ty),
            Expr::Reference(expr) => self.evaluate(frame, &expr.expr, None).filter(is_bytes),
            Expr::Unary(expr) => match (expr.op, self.evaluate(frame, &expr.expr, ty)?) {
                (UnOp::Neg(_), ConstValue::Integer(value, ty)) => {
                    Some(typed(value.wrapping_neg(), ty))
                }
                (UnOp::Neg(_), ConstValue::Float(value)) => Some(ConstValue::Float(-value)),
                (UnOp::Not(_), ConstValue::Integer(value, ty @ Some(Scalar::Bool))) => {
                    Some(typed(value ^ 1, ty))
                }
                (UnOp::Not(_), ConstValue::Integer(value, ty)) => Some(typed(!value, ty)),
                (UnOp::Deref(_), bytes @ ConstValue::Bytes(_)) => Some(bytes),
                _ => None,
            },
            Expr::Binary(expr) => self.binary(frame, &expr.left, expr.op, &expr.right, ty),
            Expr::Cast(expr) => {
                let value = self.evaluate(frame, &expr.expr, None)?;
                let inferred = matches!(*expr.ty, syn::Type::Infer(_));
                cast(value, if inferred { ty } else { self.scalar(&frame.scope, &expr.ty) })
            }
            Expr::If(expr) => match self.evaluate(frame, &expr.cond, None)? {
                ConstValue::Integer(0, _) => {
                    self.evaluate(frame, &expr.else_branch.as_ref()?.1, ty)
                }
                _ => self.block(frame.clone(), &expr.then_branch, ty),
            },
            Expr::Path(expr) => self.path(frame, expr),
            Expr::Call(expr) => self.call(frame, expr, ty),
            Expr::Struct(expr) if expr.fields.len() == 1 => {
                let target = self.target(&frame.scope, &expr.path, Namespace::Type)?;
                self.construct(frame, &target, &expr.fields[0].expr)
            }
            // Only a struct with one field has a value here, so the field is that value.
            Expr::Field(expr) => self.evaluate(frame, &expr.base, None),
            Expr::MethodCall(call) => {
                let op = match (text(&call.method).as_str(), call.args.len()) {
                    ("as_ptr" | "as_bytes" | "cast" | "cast_mut" | "bits", 0) => {
                        return self.evaluate(frame, &call.receiver, None);
                    }
                    ("wrapping_add", 1) => BinOp::Add(Default::default()),
                    ("wrapping_sub", 1) => BinOp::Sub(Default::default()),
                    ("wrapping_mul", 1) => BinOp::Mul(Default::default()),
                    _ => return None,
                };
                self.binary(frame, &call.receiver, op, &call.args[0], ty)
            }
            _ => None,
        }
    }

    fn block(
        &mut self,
        mut frame: Frame,
        block: &syn::Block,
        ty: Option<Scalar>,
    ) -> Option<ConstValue> {
        let (syn::Stmt::Expr(last, None), before) = block.stmts.split_last()? else { return None };
        for statement in before {
            let syn::Stmt::Local(local) = statement else { return None };
            let (pattern, ty) = match &local.pat {
                syn::Pat::Type(typed) => (&*typed.pat, self.scalar(&frame.scope, &typed.ty)),
                pattern => (pattern, None),
            };
            let syn::Pat::Ident(pattern) = pattern else { return None };
            let value = self.evaluate(&frame, &local.init.as_ref()?.expr, ty)?;
            frame.locals.push((text(&pattern.ident), value));
        }
        self.evaluate(&frame, last, ty)
    }

    fn binary(
        &mut self,
        frame: &Frame,
        left: &Expr,
        op: BinOp,
        right: &Expr,
        ty: Option<Scalar>,
    ) -> Option<ConstValue> {
        use BinOp::*;
        let shifts = matches!(op, Shl(_) | Shr(_));
        let compares = matches!(op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_));
        let ty = ty.filter(|_| !compares);
        let (a, ty) = match self.evaluate(frame, left, ty)? {
            ConstValue::Integer(a, own) => (a, own),
            ConstValue::Float(a) => {
                let ConstValue::Float(b) = self.evaluate(frame, right, ty)? else { return None };
                let value = match op {
                    Add(_) => a + b,
                    Sub(_) => a - b,
                    Mul(_) => a * b,
                    Div(_) => a / b,
                    _ => return None,
                };
                return cast(ConstValue::Float(value), ty.or(Some(Scalar::F64)));
            }
            ConstValue::Bytes(_) => return None,
        };
        let ConstValue::Integer(b, other) = self.evaluate(frame, right, ty.filter(|_| !shifts))?
        else {
            return None;
        };
        let (a, ty) = match (ty, other) {
            (None, Some(other)) if !shifts => (self.integer_in(frame, left, other)?, Some(other)),
            _ => (a, ty),
        };
        let value = match op {
            Add(_) => a.wrapping_add(b),
            Sub(_) => a.wrapping_sub(b),
            Mul(_) => a.wrapping_mul(b),
            Div(_) => a.checked_div(b)?,
            Rem(_) => a.checked_rem(b)?,
            BitAnd(_) | And(_) => a & b,
            BitOr(_) | Or(_) => a | b,
            BitXor(_) => a ^ b,
            // A shift of bare literals under a cast is done in `i32`.
            Shl(_) if ty.is_none() && b < 32 => {
                wrap(a.checked_shl(b.try_into().ok()?)?, Scalar::I32)
            }
            Shl(_) => a.checked_shl(b.try_into().ok()?)?,
            Shr(_) => a.checked_shr(b.try_into().ok()?)?,
            Eq(_) => (a == b).into(),
            Ne(_) => (a != b).into(),
            Lt(_) => (a < b).into(),
            Le(_) => (a <= b).into(),
            Gt(_) => (a > b).into(),
            Ge(_) => (a >= b).into(),
            _ => return None,
        };
        Some(typed(value, if compares { Some(Scalar::Bool) } else { ty }))
    }

    fn integer_in(&mut self, frame: &Frame, expr: &Expr, ty: Scalar) -> Option<i128> {
        match self.evaluate(frame, expr, Some(ty))? {
            ConstValue::Integer(value, _) => Some(value),
            _ => None,
        }
    }

    fn path(&mut self, frame: &Frame, expr: &syn::ExprPath) -> Option<ConstValue> {
        let path = &expr.path;
        if let Some(qself) = &expr.qself {
            let ty = self.scalar(&frame.scope, &qself.ty)?;
            return limit(ty, &text(&path.segments.last()?.ident));
        }
        if let Some((_, value)) = frame.locals.iter().rev().find(|(name, _)| path.is_ident(name)) {
            return Some(value.clone());
        }
        if let Some(Argument::Length(len)) = frame.scope.generic(path) {
            return Some(typed((*len).into(), Some(Scalar::Size)));
        }
        match self.target(&frame.scope, path, Namespace::Value)? {
            Resolved::Def(def) => self.value_of(def),
            Resolved::Standard(name) => (name == "None").then(|| typed(0, Some(Scalar::Size))),
            Resolved::Member(owner, name) => self.member_value(&owner, &name),
            _ => None,
        }
    }

    fn member_value(&mut self, owner: &Resolved, name: &str) -> Option<ConstValue> {
        let number = match owner {
            Resolved::Standard(owner) => standard::plain(owner),
            Resolved::Def(def) => self.instance(*def, Vec::new()).ok(),
            _ => None,
        };
        if let Type::Scalar(ty) = self.interface.resolve(&number?) {
            return limit(*ty, name);
        }
        let Resolved::Def(def) = owner else { return None };
        let def = self.through_aliases(*def)?;
        if let DefKind::Enum(item) = &self.index.defs[def].clone().kind
            && let Some(position) =
                item.variants.iter().position(|variant| text(&variant.ident) == name)
        {
            let scope = self.scope_of(def);
            return Some(ConstValue::Integer(self.discriminant(&scope, item, position)?, None));
        }
        let member = self.index.member(def, name)?;
        self.value_of(member)
    }

    /// The struct or enum behind any aliases.
    pub(super) fn through_aliases(&mut self, mut def: DefId) -> Option<DefId> {
        for _ in 0..MAX_DEPTH {
            let DefKind::Alias(alias) = &self.index.defs[def].clone().kind else {
                return Some(def);
            };
            let scope = self.scope_of(def);
            def = self.named(&scope, &alias.ty)?;
        }
        None
    }

    fn call(
        &mut self,
        frame: &Frame,
        call: &syn::ExprCall,
        ty: Option<Scalar>,
    ) -> Option<ConstValue> {
        let Expr::Path(function) = &*call.func else { return None };
        let (scope, path, args) = (&frame.scope, &function.path, &call.args);
        if function.qself.is_some() {
            return self.path(frame, function);
        }
        let target = self
            .target(scope, path, Namespace::Value)
            .or_else(|| self.target(scope, path, Namespace::Type));
        match (target?, args.first()) {
            (Resolved::Standard(name), first) => match (name.as_str(), first) {
                ("null" | "null_mut", None) => Some(typed(0, Some(Scalar::Size))),
                ("from_bytes_with_nul_unchecked", Some(bytes)) => self.evaluate(frame, bytes, None),
                ("transmute", Some(value)) => match self.evaluate(frame, value, None)? {
                    ConstValue::Integer(value, _) if ty.is_some_and(Scalar::is_integer) => {
                        Some(typed(value, ty))
                    }
                    other => Some(other).filter(is_bytes),
                },
                ("size_of" | "align_of", None) => {
                    let of = self.lower(scope, type_argument(path)?).ok()?;
                    let layout = self.layout_now(&of)?;
                    let bytes = if name == "size_of" { layout.size } else { layout.align };
                    Some(typed(bytes.into(), Some(Scalar::Size)))
                }
                _ => None,
            },
            (Resolved::Member(owner, name), Some(bits)) if name == "from_bits_retain" => {
                self.construct(frame, &owner, bits)
            }
            (Resolved::Member(owner, name), _) => match *owner {
                Resolved::Def(def) if let Some(member) = self.index.member(def, &name) => {
                    self.run(frame, member, call)
                }
                _ => self.member_value(&owner, &name),
            },
            (Resolved::Def(def), _) if matches!(self.index.defs[def].kind, DefKind::Body(_)) => {
                self.run(frame, def, call)
            }
            (target, only) => self.construct(frame, &target, only.filter(|_| args.len() == 1)?),
        }
    }

    /// The value of a struct with one field.
    fn construct(&mut self, frame: &Frame, target: &Resolved, value: &Expr) -> Option<ConstValue> {
        let Resolved::Def(def) = target else { return None };
        let def = self.through_aliases(*def)?;
        let DefKind::Struct(item, false) = &self.index.defs[def].clone().kind else { return None };
        let field = item.fields.iter().next().filter(|_| item.fields.len() == 1)?;
        let scope = self.scope_of(def);
        let ty = self.scalar(&scope, &field.ty);
        self.evaluate(frame, value, ty).filter(|value| matches!(value, ConstValue::Integer(..)))
    }

    /// Calls a `const fn`. One that calls itself has no value, which bounds the work.
    fn run(&mut self, caller: &Frame, id: DefId, call: &syn::ExprCall) -> Option<ConstValue> {
        let DefKind::Body(item) = &self.index.defs[id].clone().kind else { return None };
        let function: syn::ItemFn = item.parse()?;
        let mut frame = Frame { scope: self.scope_of(id), locals: Vec::new() };
        for (param, argument) in function.sig.inputs.iter().zip(&call.args) {
            let syn::FnArg::Typed(param) = param else { return None };
            let syn::Pat::Ident(pattern) = &*param.pat else { return None };
            let ty = self.scalar(&frame.scope, &param.ty);
            frame.locals.push((text(&pattern.ident), self.evaluate(caller, argument, ty)?));
        }
        let syn::ReturnType::Type(_, result) = &function.sig.output else { return None };
        let ty = self.scalar(&frame.scope, result);
        self.values.insert(id, None).is_none().then_some(())?;
        let value = self.block(frame, &function.block, ty);
        self.values.remove(&id);
        value
    }
}
