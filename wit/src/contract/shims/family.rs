//! Checks a function that takes or gives a member of a family.

use super::model::{
    Action, FamilyRules, Label, Lasts, Opens, Registers, Shape, Shim, ShimChecker, Slot,
    Translated, Usage,
};
use super::pointer::out_pointer;
use super::site::{Access, Site, Subject, position};
use crate::contract::checker::Checked;
use crate::contract::expression::Expr;
use crate::interface::{Scalar, Signature, Type};
use crate::recipe::{self, Annotation, Expression, Role};

impl<'a> ShimChecker<'a> {
    /// The key under `family` of the type that `ty` points to.
    pub(super) fn member(&self, ty: &Type) -> Option<&'a str> {
        let to = self.interface.resolve(&self.interface.pointer(ty)?.to);
        let mut names = self.recipe.drop_in.family.keys();
        names
            .find(|name| self.interface.resolve(&Type::Named((*name).clone())) == to)
            .map(String::as_str)
    }

    /// The same, for a type that a shim is going to use.
    pub(super) fn used_member(&mut self, ty: &Type) -> Option<String> {
        let name = self.member(ty)?.to_owned();
        self.contract.members.insert(name.clone());
        Some(name)
    }

    pub(super) fn has_member(&self, signature: &Signature) -> bool {
        let mut types = signature.params.iter().map(|it| &it.ty).chain([&signature.result]);
        types
            .any(|ty| self.member(ty).or(self.member(self.interface.through_pointer(ty))).is_some())
    }

    /// `notes` has an annotation for each slot of `scope`.
    pub(super) fn family_shim(
        &mut self,
        name: &str,
        entry: &recipe::Function,
        scope: &[(&str, &Type)],
        mut notes: Vec<Annotation>,
    ) -> Checked<Shim> {
        let result = scope.len() - 1;
        let subject = scope[..result].iter().position(|(_, ty)| self.member(ty).is_some());
        let context = notes[..result].iter().position(|it| it.is == Some(Role::Context));
        let is_kept = context.is_some_and(|at| notes[at].lasts != Some(Lasts::Call));
        for note in &mut notes[..result] {
            match note.is {
                Some(Role::Callback) if context.is_none() => {
                    return Err("a callback needs a `context`".to_owned());
                }
                Some(Role::Callback) => note.kept_by = is_kept.then(|| "handle".to_owned()),
                Some(_) if note.kept_by.is_some() && !is_kept => {
                    return Err(
                        "a family keeps an argument only together with a `context`".to_owned()
                    );
                }
                _ => {}
            }
        }
        let first =
            subject.map(|at| Subject { name: scope[at].0, ty: scope[at].1, is_struct: false });
        let site =
            Site { scope, notes: &notes, access: Access { subject: first, ..Access::default() } };
        let slots = scope.iter().enumerate().map(|(at, (name, ty))| {
            let what = if at == result { "its result".to_owned() } else { format!("`{name}`") };
            let shape = self.family_slot(at, &site).map_err(|why| format!("{what}: {why}"))?;
            Ok(Slot { at: self.interface.layout(ty).map_or(0, |layout| layout.size), shape })
        });
        let slots = slots.collect::<Checked<Vec<_>>>()?;

        let kind = subject.and_then(|at| self.member(scope[at].1));
        let frees =
            kind.is_some_and(|it| self.recipe.drop_in.family[it].free.iter().any(|it| it == name));
        let rules = self.family_rules(name, entry, &site, &slots)?;
        if rules.frees_if.is_some() && !frees {
            return Err(
                "`frees-if` is accepted only for a function under a member's `free`".to_owned()
            );
        }
        let facts = self.facts(entry, &site, &slots)?;
        if facts.setting.is_some()
            || facts.restarts.is_some()
            || facts.pure
            || !facts.tells.is_empty()
        {
            return Err("a family takes no `setting`, `restarts`, `pure` or `tells`".to_owned());
        }
        let may_panic = match &slots[result].shape {
            Shape::Translated(it) => matches!(it, Translated::Measured { .. }),
            Shape::Text { .. } => false,
            _ => facts.fault.is_none() && !frees,
        };
        Ok(Shim {
            export: self.export(name)?,
            slots,
            subject,
            action: frees.then_some(Action::Free),
            may_panic,
            facts,
            family: Some(rules),
            declared: None,
            relied_on: std::mem::take(&mut self.contract.relied_on),
        })
    }

    fn family_slot(&mut self, at: usize, site: &Site) -> Checked<Shape> {
        let ((_, ty), note, is_result) =
            (site.scope[at], &site.notes[at], at == site.before().len());
        let interface = self.interface;
        let inner =
            interface.pointer(ty).map(|it| &it.to).filter(|to| interface.pointer(to).is_some());
        match (note.is, inner) {
            _ if is_result && interface.pointer(ty).is_some() => self.handed_out(ty, note, site),
            (Some(Role::Peer), _) => self.peer(ty, note, site).map(Shape::Translated),
            _ if let Some(name) = self.used_member(ty) => {
                Ok(Shape::Handle { name, fields: None, usage: Usage::Change, kept: false })
            }
            (Some(Role::Destructor), _) => self.destructor(ty, note, site).map(Shape::Translated),
            (Some(Role::New | Role::Borrowed | Role::Out), Some(inner)) => {
                self.handed_out(inner, note, site).map(out_pointer)
            }
            _ => self.argument(ty, note, site, is_result),
        }
    }

    /// A pointer that the library gives, as its result or through a parameter.
    fn handed_out(&mut self, ty: &Type, note: &Annotation, site: &Site) -> Checked<Shape> {
        let is_bytes = self.interface.points_to_bytes(ty);
        let slot = |name: &String| position(site.before(), name);
        Ok(Shape::Translated(match (note.is, self.used_member(ty)) {
            (_, Some(name)) if self.struct_entry(&name).is_some() => {
                return Err("only a callback can be given a member that is a struct".to_owned());
            }
            (Some(Role::New), Some(name)) => Translated::Owned(name),
            (Some(Role::Borrowed), Some(name)) => Translated::Borrowed(name),
            (_, Some(_)) => {
                return Err("say whether this member is \"new\" or \"borrowed\"".to_owned());
            }
            (Some(Role::Context), _) if note.label.is_some() => {
                Translated::Stored(self.label("", note, site)?)
            }
            (Some(Role::Context), _) => Translated::Context,
            (Some(Role::Annex), _) => {
                Translated::Annex(slot(&note.len.as_ref().ok_or("an annex needs a `len`")?.text)?)
            }
            (Some(Role::Out), _) if let Some(input) = &note.within => {
                let note = &site.notes[slot(input)?];
                if note.is != Some(Role::String) || note.len.is_none() {
                    return Err("`within` must name a `string` that has a `len`".to_owned());
                }
                Translated::Within(slot(input)?)
            }
            (Some(Role::String | Role::Array), _)
                if is_bytes && let Some(measure) = &note.measure =>
            {
                self.check_measure(measure, site)?;
                let free =
                    note.free.as_ref().map(|it| self.free(it, &[]).and_then(|_| self.export(it)));
                Translated::Measured { measure: self.export(measure)?, free: free.transpose()? }
            }
            (Some(Role::String | Role::Out), _) if is_bytes && note.free.is_some() => {
                let text = Annotation { is: Some(Role::String), ..note.clone() };
                return self.returned(ty, &text, site);
            }
            (Some(Role::String | Role::Out), _) if is_bytes && note.len.is_none() => {
                Translated::Text { lasts: lasts(note), optional: note.optional }
            }
            _ => return Err("the recipe does not say what this pointer is".to_owned()),
        }))
    }

    /// A measure is called with the arguments of the function whose result it measures.
    fn check_measure(&self, name: &str, site: &Site) -> Checked<()> {
        let (interface, (_, signature)) = (self.interface, self.bound(name)?);
        let is_int = |ty: &Type| interface.is_integer(ty) && self.size(ty) == Ok(4);
        let fits = match (site.before(), &signature.params[..]) {
            ([(_, ours), numbers @ ..], [theirs, more @ ..]) => {
                self.member(ours).is_some_and(|it| Some(it) == self.member(&theirs.ty))
                    && numbers.len() == more.len()
                    && numbers.len() <= 1
                    && numbers.iter().map(|it| it.1).chain(more.iter().map(|it| &it.ty)).all(is_int)
            }
            _ => false,
        };
        if fits && is_int(&signature.result) {
            return Ok(());
        }
        Err(format!(
            "`{name}` must give an `int`, and both must take one member and at most an `int`"
        ))
    }

    fn destructor(&self, ty: &Type, note: &Annotation, site: &Site) -> Checked<Translated> {
        let interface = self.interface;
        match interface.resolve(ty) {
            Type::Function(it)
                if matches!(&it.params[..], [only] if interface.pointer(&only.ty).is_some())
                    && *interface.resolve(&it.result) == Type::Void => {}
            _ => return Err("a destructor takes one pointer, and has no result".to_owned()),
        }
        let of = position(
            site.before(),
            note.of.as_deref().ok_or("say what it is the destructor `of`")?,
        )?;
        let instead = note.value.as_ref().map(|it| self.constant("value", it)).transpose()?;
        match (site.notes[of].is, instead) {
            (Some(Role::Context), None) | (Some(Role::Input | Role::String), Some(_)) => {
                Ok(Translated::Destructor { of, instead: instead.map(|it| it as i64) })
            }
            _ => {
                Err("a destructor is that of a `context`, or that of an input and has the `value` \
                      which makes the library copy that"
                    .to_owned())
            }
        }
    }

    fn peer(&mut self, ty: &Type, note: &Annotation, site: &Site) -> Checked<Translated> {
        let name = self.used_member(ty).ok_or("a peer must be a member of a family")?;
        let (through, selector) = note
            .through
            .as_ref()
            .zip(note.value.as_ref())
            .ok_or("a peer needs `through` and `value`")?;
        let (interface, (_, signature)) = (self.interface, self.bound(through)?);
        let is_int = |ty| interface.scalar(ty) == Some(Scalar::I32);
        match &signature.params[..] {
            [member, text, selector, message]
                if self.member(&member.ty) == Some(&name)
                    && [text, message].iter().all(|it| interface.pointer(&it.ty).is_some())
                    && is_int(&selector.ty)
                    && is_int(&signature.result) => {}
            _ => {
                return Err(format!(
                    "`{through}` must take the member, a string, an `int` and a message, and give an `int`"
                ));
            }
        }
        let Label(_, per) = self.label("", note, site)?;
        Ok(Translated::Peer {
            name,
            export: self.export(through)?,
            selector: self.constant("value", selector)? as i32,
            per,
        })
    }

    fn label(&self, default: &str, note: &Annotation, site: &Site) -> Checked<Label> {
        let per = note.per.as_ref().map(|name| position(site.before(), name)).transpose()?;
        Ok(Label(note.label.clone().unwrap_or_else(|| default.to_owned()), per))
    }

    fn family_rules(
        &self,
        name: &str,
        entry: &recipe::Function,
        site: &Site,
        slots: &[Slot],
    ) -> Checked<FamilyRules> {
        let params = &slots[..site.before().len()];
        let mut contexts =
            (0..params.len()).filter(|at| matches!(params[*at].shape, Shape::Context { .. }));
        let registers = match (contexts.next(), contexts.next()) {
            (None, _) => None,
            (Some(context), None) => {
                let note = &site.notes[context];
                let (label, destroyed_on_failure) =
                    (self.label(name, note, site)?, note.destroyed_on_failure);
                Some(Registers { context, label, lasts: lasts(note), destroyed_on_failure })
            }
            _ => return Err("a function of a family has only one `context`".to_owned()),
        };
        let interrupts = entry.interrupts == Some(true);
        if interrupts && !matches!(slots, [_, Slot { shape: Shape::Void, .. }]) {
            return Err(
                "a function that `interrupts` takes only its member, and has no result".to_owned()
            );
        }
        let mut results = self.recipe.functions.values().filter_map(|it| it.returns.as_ref());
        Ok(FamilyRules {
            expires: entry.expires == Some(true),
            interrupts,
            grows: entry.grows == Some(true),
            measures: results.any(|it| it.measure.as_deref() == Some(name)),
            frees_if: self.optional_expression("frees-if", entry.frees_if.as_ref(), site.scope)?,
            registers,
            opens: entry.opens.as_ref().map(|it| self.opens(it, site)).transpose()?,
        })
    }

    fn opens(&self, entry: &recipe::Opens, site: &Site) -> Checked<Opens> {
        let string = |name: &str| match position(site.before(), name)? {
            at if site.notes[at].is == Some(Role::String) => Ok(at),
            _ => Err(format!("under `opens`, `{name}` must be a `string`")),
        };
        let condition = |key, it: &Option<Expression>| -> Checked<_> {
            Ok(self
                .optional_expression(key, it.as_ref(), site.before())?
                .unwrap_or(Expr::Number(0)))
        };
        if site.access.subject.is_some() {
            return Err("`opens` is accepted only for a function that takes no member".to_owned());
        }
        if let Some(ending) = entry.beside.iter().find(|it| it.is_empty() || it.contains('/')) {
            return Err(format!("under `opens`, `{ending}` is no ending of a file's name"));
        }
        let params = entry.option_params.iter().map(|(key, name)| Ok((key.clone(), string(name)?)));
        Ok(Opens {
            path: string(&entry.path)?,
            writes: condition("writes", &entry.writes)?,
            creates: condition("creates", &entry.creates)?,
            shares: condition("shares", &entry.shares)?,
            has_no_file: condition("no-file", &entry.no_file)?,
            option_params: params.collect::<Checked<_>>()?,
            names: entry.names.clone(),
            beside: entry.beside.clone(),
            always_written: entry.always_written.clone(),
            options: entry
                .options
                .iter()
                .flat_map(|(it, effects)| effects.iter().map(|effect| (it.clone(), *effect)))
                .collect(),
        })
    }
}

fn lasts(note: &Annotation) -> Lasts {
    note.lasts.unwrap_or(Lasts::Member)
}
