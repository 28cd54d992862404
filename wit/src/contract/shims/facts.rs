//! Checks what a recipe says about a function as a whole.

use super::model::{Action, Facts, ShimChecker};
use super::site::{Site, position};
use crate::contract::checker::{Checked, field_index};
use crate::contract::expression::Expr;
use crate::interface::{Scalar, Type, TypeKind};
use crate::recipe::{self, Appends, Expression, Role};

impl ShimChecker<'_> {
    pub(super) fn facts(&self, entry: &recipe::Function, site: &Site) -> Checked<Facts> {
        let (before, after) = (site.before(), site.scope);
        let status = entry.status.as_ref().map(|name| self.status(name)).transpose()?;
        let constant =
            |key, it: Option<&Expression>| it.map(|it| self.constant(key, it)).transpose();
        let codes = entry.codes.as_ref().or(status.map(|status| &status.codes));
        let codes = codes.into_iter().flatten().map(|it| self.constant("codes", it));
        let fault = entry.fault.as_ref().or(status.and_then(|it| it.fault.as_ref()));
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
            restarts: self.optional_expression("restarts", entry.restarts.as_ref(), before)?,
            codes: codes.collect::<Checked<_>>()?,
            fault: constant("fault", fault)?,
            tells: tells.collect::<Checked<_>>()?,
            setting: setting.transpose()?,
            once: entry.once == Some(true),
            pieces: pieces.transpose()?,
            awaited: constant("awaited", entry.awaited.as_ref())?,
            calls_back: entry.calls_back == Some(true),
            pure: entry.pure == Some(true),
        };
        let result = self.interface.definition(after[before.len()].1);
        if let (Some(fault), Some(TypeKind::Enum(def))) = (facts.fault, result)
            && !def.variants.iter().any(|variant| variant.value == fault)
        {
            return Err("its `fault` is no value of its result's type".to_owned());
        }
        // An entry may inherit these keys through `like` and have no use for them.
        let needs_handle = facts.setting.is_some() || facts.restarts.is_some() || facts.calls_back;
        if needs_handle && site.access.subject.is_none() && entry.like.is_none() {
            return Err(
                "`setting`, `restarts` and `calls-back` are accepted only with a handle".to_owned()
            );
        }
        if facts.once && facts.setting.is_none() {
            return Err("`once` is accepted only beside `setting`".to_owned());
        }
        Ok(facts)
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
