//! Checks what a recipe says about a function as a whole.

use super::model::{Action, Facts, HostExpr, HostOperand, Shape, ShimChecker, Slot, Usage};
use super::site::{Site, position};
use crate::contract::checker::{Checked, field_index};
use crate::contract::expression::Expr;
use crate::interface::{Scalar, Type, TypeKind};
use crate::recipe::{self, Appends, Enough, Expression, Role};

impl ShimChecker<'_> {
    pub(super) fn facts(
        &self,
        entry: &recipe::Function,
        site: &Site,
        slots: &[Slot],
    ) -> Checked<Facts> {
        let (before, after) = (site.before(), site.scope);
        let status = entry.status.as_ref().map(|name| self.status(name)).transpose()?;
        let constant =
            |key, it: Option<&Expression>| it.map(|it| self.constant(key, it)).transpose();
        let codes = entry.codes.as_ref().or(status.map(|status| &status.codes));
        let codes = codes.into_iter().flatten().map(|it| self.constant("codes", it));
        let codes = codes.collect::<Checked<Vec<_>>>()?;
        let panics = entry.panics == Some(true);
        // A wrapper may panic over a code that the function never gives.
        let no_memory = constant("no-memory", status.and_then(|it| it.no_memory.as_ref()))?;
        let no_memory =
            no_memory.filter(|code| !panics && (codes.is_empty() || codes.contains(code)));
        let fault = entry.fault.as_ref().or(status.and_then(|it| it.fault.as_ref()));
        let fault = fault.filter(|_| !panics);
        let tells = entry.tells.iter();
        let tells =
            tells.map(|(name, it)| Ok((name.clone(), self.expression("tells", it, after)?)));
        let setting =
            entry.setting.as_ref().map(|per| per.iter().map(|it| position(before, it)).collect());
        let pieces = entry.pieces.as_ref().map(|pieces| -> Checked<_> {
            let when = self.optional_expression("when", pieces.when.as_ref(), before)?;
            let wants_more = self.expression("while", &pieces.wants_more, after)?;
            Ok((when.unwrap_or(Expr::Number(1)), wants_more))
        });
        let facts = Facts {
            requires: self.optional_expression("requires", entry.requires.as_ref(), before)?,
            failed: self.optional_expression("failed", status.map(|it| &it.failed), after)?,
            ensures: self.optional_expression("ensures", entry.ensures.as_ref(), after)?,
            retried: self.optional_expression("retried", entry.retried.as_ref(), after)?,
            uncounted: self.optional_expression("uncounted", entry.uncounted.as_ref(), after)?,
            restarts: self.optional_expression("restarts", entry.restarts.as_ref(), before)?,
            codes,
            no_memory,
            panics,
            enough: self.enough(entry, site, slots)?,
            copies: entry.copies.as_ref().map(|name| copied(name, site, slots)).transpose()?,
            fault: constant("fault", fault)?,
            tells: tells.collect::<Checked<_>>()?,
            setting: setting.transpose()?,
            once: entry.once == Some(true),
            pieces: pieces.transpose()?,
            awaited: constant("awaited", entry.awaited.as_ref())?,
            calls_back: entry.calls_back == Some(true),
            reads_ahead: entry.reads_ahead == Some(true),
            pure: entry.pure == Some(true),
        };
        let result = self.interface.definition(after[before.len()].1);
        for (key, code) in [("fault", facts.fault), ("no-memory", facts.no_memory)] {
            if let (Some(code), Some(TypeKind::Enum(def))) = (code, result)
                && !def.variants.iter().any(|variant| variant.value == code)
            {
                return Err(format!("its `{key}` is no value of its result's type"));
            }
        }
        // An entry may inherit these keys through `like` and have no use for them.
        let needs_handle = facts.setting.is_some() || facts.restarts.is_some() || facts.calls_back;
        if needs_handle && site.access.subject.is_none() && entry.like.is_none() {
            return Err(
                "`setting`, `restarts` and `calls-back` are accepted only with a handle".to_owned()
            );
        }
        if panics && !matches!(slots[before.len()].shape, Shape::Number(_)) {
            return Err("`panics` is accepted only where the result is a number".to_owned());
        }
        if facts.once && facts.setting.is_none() {
            return Err("`once` is accepted only beside `setting`".to_owned());
        }
        Ok(facts)
    }

    fn enough(
        &self,
        entry: &recipe::Function,
        site: &Site,
        slots: &[Slot],
    ) -> Checked<Option<(usize, usize, HostExpr, HostExpr)>> {
        let (when, enough) = match &entry.enough {
            Some(Enough::Always(is)) => (Expr::Number(1), is),
            Some(Enough::Sometimes { when, is }) => {
                (self.expression("when", when, site.before())?, is)
            }
            None => return Ok(None),
        };
        let enough = self.expression("enough", enough, site.scope)?;
        if enough.constant() == Some(0) {
            return Ok(None);
        }
        // The function may be called several times, so no call may change the handle for the next.
        let is_inert = |shape: &Shape| match shape {
            Shape::Cell { to, .. } => is_plain(&to.shape, &self.contract.structs),
            Shape::Handle { .. } => entry.restarts.is_some(),
            Shape::Output { kept, .. } => !kept,
            Shape::Cursor { output, .. } => *output,
            Shape::Ignored | Shape::Elements { .. } => true,
            other => is_plain(other, &self.contract.structs),
        };
        let mut others = slots.iter().enumerate().filter(|(_, slot)| !is_inert(&slot.shape));
        match (others.next().map(|(at, slot)| (at, &slot.shape)), others.next()) {
            (Some((input, Shape::Cursor { len, .. })), None) => {
                Ok(Some((input, *len, when, enough)))
            }
            (Some((input, Shape::Input { size: 1, len: Expr::Operand(len), .. })), None)
                if let HostOperand::Integer(path) = len
                    && let [len] = path[..]
                    && matches!(slots[len].shape, Shape::Number(_)) =>
            {
                Ok(Some((input, len, when, enough)))
            }
            _ => Err("`enough` needs one input of bytes whose `len` is a parameter, and besides \
                      that only numbers, outputs and a handle that the call `restarts`"
                .to_owned()),
        }
    }

    /// The action of a function that frees the field `name` of each element of its input.
    pub(super) fn releases(&mut self, name: &str, site: &Site, slots: &[Slot]) -> Checked<Action> {
        let array = slots.iter().position(|it| matches!(it.shape, Shape::Elements { .. }));
        let array = array.ok_or("`releases` needs an input that is an array of structs")?;
        let element = self.interface.through_pointer(site.scope[array].1);
        let (owner, def) = self.structure(element)?;
        let field = field_index(owner, def, name)?;
        self.interface.pointer(&def.fields[field].ty).ok_or("`releases` must name a pointer")?;
        Ok(Action::ReleaseEach(array, self.offset(element, field)?))
    }

    pub(super) fn appends(
        &mut self,
        appends: &Appends,
        site: &Site,
        result: Option<&Expression>,
    ) -> Checked<Action> {
        let interface = self.interface;
        let input = site.notes.iter().position(|note| note.is == Some(Role::Input));
        let input = input.ok_or("a function that `appends` needs an input")?;
        let (path, _) = self.path(&appends.to.term, site.scope)?;
        let (param, mut ty, mut through) = (path[0], site.scope[path[0]].1, Vec::new());
        for field in &path[1..] {
            let holder = &interface.pointer(ty).ok_or("`to` must lead through pointers")?.to;
            through.push(self.offset(holder, *field)?);
            ty = &self.structure(holder)?.1.fields[*field].ty;
        }
        interface.pointer(ty).ok_or("`to` is not a pointer")?;
        let target = Type::Named(appends.ty.clone());
        let (owner, def) = self.structure(&target)?;
        let mut offset = |name: &str, is_size: bool| {
            let at = field_index(owner, def, name)?;
            match interface.resolve(&def.fields[at].ty) {
                Type::Scalar(Scalar::Size) if is_size => self.offset(&target, at),
                Type::Pointer(_) if !is_size => self.offset(&target, at),
                _ => Err(format!("`{name}` has the wrong type for a buffer that grows")),
            }
        };
        let (ptr, len) = (offset(&appends.ptr, false)?, offset(&appends.len, true)?);
        let capacity = appends.capacity.as_ref().map(|name| offset(name, true)).transpose()?;
        let result = result.map_or(Ok(0), |it| self.constant("value", it))?;
        Ok(Action::Append { input, param, through, ptr, len, capacity, result })
    }
}

/// Whether a value holds no pointer.
fn is_plain(shape: &Shape, structs: &[Vec<Slot>]) -> bool {
    match shape {
        Shape::Void | Shape::Number(_) => true,
        Shape::Array(of, _) => is_plain(&of.shape, structs),
        Shape::Struct(fields, _) => structs[*fields].iter().all(|it| is_plain(&it.shape, structs)),
        _ => false,
    }
}

/// The slot of the parameter `name`, whose struct the function copies.
fn copied(name: &str, site: &Site, slots: &[Slot]) -> Checked<usize> {
    let source = position(site.before(), name)?;
    let made = slots.iter().find_map(|slot| match &slot.shape {
        Shape::Handle { name, usage: Usage::Init, .. } => Some(name),
        _ => None,
    });
    match &slots[source].shape {
        Shape::Handle { name, usage, .. } if made == Some(name) && *usage != Usage::Init => {
            Ok(source)
        }
        _ => {
            Err("`copies` must name a handle of the type that the function makes by `init`"
                .to_owned())
        }
    }
}
