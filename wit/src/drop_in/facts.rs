//! What a recipe says about a function as a whole.

use proc_macro2::TokenStream;
use quote::quote;

use super::{Mapped, Scope, Tables, number, option, position};
use crate::interface::{self, Type};
use crate::recipe::{self, Annotation, Appends, Role, Status};

impl<'a> Tables<'a> {
    /// The keys of its table, and whether the recipe has a result that stands for a fault.
    pub(super) fn facts(
        &mut self,
        entry: &recipe::Function,
        scope: &Scope<'a>,
        kind: Option<&'a str>,
    ) -> Mapped<(Vec<TokenStream>, bool)> {
        let (before, result) = (&scope[..scope.len() - 1], scope[scope.len() - 1].1);
        let status = entry.status.as_ref().map(|name| self.status(name)).transpose()?;
        let mut keys = Vec::new();
        for (key, expression, scope) in [
            ("requires", entry.requires.as_ref(), before),
            ("failed", status.map(|status| &status.failed), scope),
            ("ensures", entry.ensures.as_ref(), scope),
            ("retried", entry.retried.as_ref(), scope),
            ("restarts", entry.restarts.as_ref(), before),
        ] {
            let (name, expression) = (
                quote::format_ident!("{key}"),
                expression.map(|it| self.expression(key, it, scope)),
            );
            keys.extend(expression.transpose()?.map(|it| quote!(#name: Some(#it))));
        }
        let codes = entry.codes.as_ref().or(status.map(|status| &status.codes));
        let codes =
            codes.into_iter().flatten().map(|it| self.constant(it)).collect::<Mapped<Vec<_>>>()?;
        let fault = entry.fault.as_ref().or(status.and_then(|status| status.fault.as_ref()));
        if let Some(fault) = fault {
            let fault = self.constant(fault)?;
            if let Some(interface::TypeKind::Enum(def)) = self.interface.definition(result)
                && !def.variants.iter().any(|variant| variant.value == fault)
            {
                return Err("its `fault` is no value of its result's type".to_owned());
            }
            keys.extend(Some(number(fault)).map(|fault| quote!(fault: Some(#fault))));
        }
        if !codes.is_empty() {
            let codes = codes.into_iter().map(number);
            keys.push(quote!(codes: &[#(#codes),*]));
        }
        if !entry.tells.is_empty() {
            let tells = entry.tells.iter().map(|(name, it)| {
                self.expression("tells", it, scope).map(|it| quote!((#name, #it)))
            });
            keys.push(
                tells.collect::<Mapped<Vec<_>>>().map(|tells| quote!(tells: &[#(#tells),*]))?,
            );
        }
        if let Some(per) = &entry.setting {
            let per = per
                .iter()
                .map(|name| position(before, name).map(number))
                .collect::<Mapped<Vec<_>>>()?;
            let once = entry.once == Some(true);
            keys.push(quote!(setting: Some(Setting { per: &[#(#per),*], once: #once })));
        }
        if let Some(pieces) = &entry.pieces {
            let when = pieces
                .when
                .as_ref()
                .map_or(Ok(quote!(Int(1))), |it| self.expression("when", it, before))?;
            let wants_more = self.expression("while", &pieces.wants_more, scope)?;
            keys.push(quote!(pieces: Some(Pieces { when: #when, wants_more: #wants_more })));
        }
        if let Some(awaited) = &entry.awaited {
            let awaited = number(self.constant(awaited)?);
            keys.push(quote!(awaited: Some(#awaited)));
        }
        keys.extend((entry.calls_back == Some(true)).then(|| quote!(calls_back: true)));
        keys.extend((entry.pure == Some(true)).then(|| quote!(pure: true)));
        if let Some(kind) = kind.filter(|_| entry.restarts.is_some()) {
            self.kinds.insert(kind, true);
        }
        Ok((keys, fault.is_some()))
    }

    pub(super) fn appends(
        &mut self,
        appends: &Appends,
        scope: &Scope<'a>,
        notes: &[Annotation],
        result: Option<&recipe::Expression>,
    ) -> Mapped<TokenStream> {
        let input = notes.iter().position(|note| note.is == Some(Role::Input));
        let input = number(input.ok_or("a function that `appends` needs an input")?);
        let (path, _) = self.path(&appends.to.term, scope)?;
        let (param, mut ty, mut through) = (number(path[0]), scope[path[0]].1, Vec::new());
        for field in &path[1..] {
            let holder = &self.interface.pointer(ty).ok_or("`to` must lead through pointers")?.to;
            through.push(self.offset(holder, *field)?);
            ty = &self.structure(holder)?.1.fields[*field].ty;
        }
        self.interface.pointer(ty).ok_or("`to` is not a pointer")?;
        let target = self.named(&appends.ty);
        let fields = super::fields::scope(self.structure(target)?.1);
        let mut offset = |name: &str, is_size: bool| {
            let at = position(&fields, name)?;
            match self.interface.resolve(fields[at].1) {
                Type::Scalar(interface::Scalar::Size) if is_size => self.offset(target, at),
                Type::Pointer(_) if !is_size => self.offset(target, at),
                _ => Err(format!("`{name}` has the wrong type for a buffer that grows")),
            }
        };
        let (ptr, len) = (offset(&appends.ptr, false)?, offset(&appends.len, true)?);
        let capacity =
            option(appends.capacity.as_ref().map(|name| offset(name, true)).transpose()?);
        let result = number(result.map_or(Ok(0), |it| self.constant(it))?);
        Ok(quote!(Append(&Append {
            input: #input, param: #param, through: &[#(#through),*], ptr: #ptr, len: #len, capacity: #capacity, result: #result
        })))
    }

    pub(super) fn status(&self, name: &str) -> Mapped<&'a Status> {
        self.recipe.statuses.get(name).ok_or_else(|| format!("the recipe has no status `{name}`"))
    }
}
