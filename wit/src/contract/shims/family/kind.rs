//! The types of member, and what a function does with one.

use super::formula::Names;
use super::layout::Flow;
use super::{Kind, Life, Named, Operand, Refresh, Site, Token, Use, accept};
use crate::contract::checker::{Checked, named_type};
use crate::contract::shims::{ShimChecker, intern};
use crate::interface::{Type, TypeKind};
use crate::recipe::{self, Annotation, Nature, Role};

impl<'a> ShimChecker<'a> {
    /// The entry under `family` for the type that `ty` points to, unless that is a constant.
    pub(super) fn member(&self, ty: &Type) -> Option<(&'a str, &'a recipe::Member)> {
        self.family_entry(&self.interface.pointer(ty)?.to).filter(|it| it.1.is != Nature::Constant)
    }

    /// The number of the type of constant that `ty` points to.
    pub(super) fn constant_type(&mut self, ty: &Type) -> Option<usize> {
        self.constant_number(&self.interface.pointer(ty)?.to)
    }

    pub(super) fn constant_number(&mut self, ty: &Type) -> Option<usize> {
        let (name, _) = self.family_entry(ty).filter(|it| it.1.is == Nature::Constant)?;
        Some(intern(&mut self.contract.family.constants, name.to_owned()))
    }

    /// The `state` of the caller's struct that `ty` points to, if that is a member.
    pub(super) fn state_of(&self, ty: &Type) -> Option<&'a str> {
        self.member(ty)?.1.state.as_deref()
    }

    pub(super) fn life(&self, ty: &Type) -> Option<Life> {
        self.member(ty).map(|it| life(it.1))
    }

    /// Several names may stand for `void`, so those are told apart by name. A struct that starts with
    /// a member that is a struct is one too.
    fn family_entry(&self, ty: &Type) -> Option<(&'a str, &'a recipe::Member)> {
        let (interface, family) = (self.interface, &self.recipe.drop_in.family);
        let Type::Named(name) = ty else { return None };
        let is_it =
            |key: &String| key == name || interface.resolve(&Type::Named(key.clone())) == ty;
        let found = family.iter().find(|it| is_it(it.0)).map(|(name, entry)| (&**name, entry));
        found.or_else(|| match &interface.types.get(name)?.kind {
            TypeKind::Alias(other) => self.family_entry(other),
            TypeKind::Struct(def) => self
                .family_entry(&def.fields.first()?.ty)
                .filter(|it| it.1.is == Nature::Struct || it.1.state.is_some()),
            _ => None,
        })
    }

    /// The kind of the member that `ty` points to, which a routine is going to use.
    pub(super) fn kind(&mut self, ty: &Type) -> Checked<Option<Named>> {
        let Some((name, entry)) = self.member(ty) else { return Ok(None) };
        if !self.contract.family.kinds.contains_key(name) {
            // Its struct may lead back to it.
            self.contract.family.kinds.insert(name.to_owned(), Kind::default());
            let kind =
                self.new_kind(name, entry).map_err(|why| format!("in `family.{name}`, {why}"));
            self.contract.family.kinds.remove(name);
            self.contract.family.kinds.insert(name.to_owned(), kind?);
        }
        Ok(Some(Named::Kind(name.to_owned())))
    }

    fn new_kind(&mut self, name: &str, entry: &recipe::Member) -> Checked<Kind> {
        let (ty, blank, life) = (Type::Named(name.to_owned()), Annotation::default(), life(entry));
        let token = match (&entry.state, entry.is) {
            (Some(state), Nature::Fixed) => Token::Field(self.pointer_at(&ty, state)?),
            (Some(_), _) => {
                return Err(
                    "a struct of the caller's, which has a `state`, takes no `is`".to_owned()
                );
            }
            (_, Nature::Struct | Nature::Record) => Token::Header,
            _ => Token::Itself,
        };
        let mut variants = Vec::new();
        if entry.is == Nature::Struct {
            for (larger, when) in &entry.types {
                let larger = named_type(self.interface, larger)
                    .ok_or_else(|| format!("there is no type `{larger}`"))?;
                let when = self.family_formula(
                    "types",
                    when,
                    Names { own: Some((&ty, &blank)), ..Site::NONE.before() },
                )?;
                variants.push((Some(when), self.layout(&larger, &blank, Flow::Out, Site::NONE)?));
            }
            variants.push((None, self.layout(&ty, &blank, Flow::Out, Site::NONE)?));
        }
        let image = match (&entry.save, &entry.load) {
            (Some(save), Some(load)) if life != Life::Moving => {
                Some((self.export(save)?, self.export(load)?))
            }
            (None, None) => None,
            _ => return Err("`save` and `load` go together, and not with \"moving\"".to_owned()),
        };
        let free = entry.free.first().filter(|_| life != Life::Fixed || image.is_some());
        let free = free.map(|it| self.free(it, &[]).and_then(|_| self.export(it))).transpose()?;
        let is_interrupted = self.interface.bound().any(|(function, signature)| {
            self.recipe.functions.get(&function.name).is_some_and(|it| it.interrupts == Some(true))
                && signature
                    .params
                    .first()
                    .and_then(|it| self.member(&it.ty))
                    .is_some_and(|it| it.0 == name)
        });
        Ok(Kind {
            name: name.to_owned(),
            life,
            token,
            free,
            image,
            variants,
            is_interrupted,
            frees_all: entry.frees_all,
        })
    }

    /// A member as the parameter in a slot.
    pub(super) fn member_use(&mut self, kind: Named, slot: usize, site: Site) -> Checked<Use> {
        let (ty, note) = (site.slots[slot].1, &site.notes[slot]);
        let to = self.interface.through_pointer(ty);
        let mut it = Use {
            kind,
            size: 0,
            refreshes: Vec::new(),
            sends: Vec::new(),
            fixed: Vec::new(),
            init: None,
        };
        if self.state_of(ty).is_none() {
            accept(note, &["refreshes", "each"])?;
            it.refreshes = note
                .refreshes
                .iter()
                .map(|name| self.refresh(name, slot, site))
                .collect::<Checked<_>>()?;
            return Ok(it);
        }
        if site.slots[..slot].iter().any(|it| self.member(it.1).is_some()) {
            return Err("a struct of the caller's must be the function's first member".to_owned());
        }
        let offsets = |names: &[String]| {
            names.iter().map(|it| self.pointer_at(to, it)).collect::<Checked<Vec<_>>>()
        };
        it.refreshes = offsets(&note.refreshes)?.into_iter().map(Refresh::Array).collect();
        let (keeps, fixed) = (
            offsets(&note.keeps)?,
            note.fixed.iter().map(|it| {
                let (at, ty) = self.field_at(to, it)?;
                Ok((
                    at,
                    self.interface
                        .scalar(ty)
                        .ok_or_else(|| format!("under `fixed`, `{it}` is not a number"))?
                        .size(),
                ))
            }),
        );
        (it.sends, it.fixed, it.size) =
            (offsets(&note.sends)?, fixed.collect::<Checked<_>>()?, self.size(to)?);
        if note.is == Some(Role::Init) {
            accept(note, &["keeps", "refreshes"])?;
            it.init =
                Some((self.layout(to, &Annotation::default(), Flow::Embodied, Site::NONE)?, keeps));
        } else {
            accept(note, &["refreshes", "sends", "fixed"])?;
        }
        Ok(it)
    }

    fn refresh(&mut self, name: &str, slot: usize, site: Site) -> Checked<Refresh> {
        let (ty, note) = (site.slots[slot].1, &site.notes[slot]);
        let (kind, entry) = self.member(ty).ok_or("it is not a member")?;
        match entry.is {
            Nature::Struct if name == "*" => Ok(Refresh::Itself),
            Nature::Struct => self.pointer_at(self.interface.through_pointer(ty), name).map(Refresh::Member),
            Nature::Shared | Nature::Moving if note.refreshes.len() == 1 => {
                let ((_, signature), lender) = (self.bound(name)?, self.recipe.functions.get(name));
                let lent = lender.and_then(|it| it.returns.as_ref()).filter(|it| it.lasts == Some(recipe::Lasts::Replacement));
                let (Some(len), [only]) = (lent.and_then(|it| it.len.as_ref()), &signature.params[..]) else {
                    return Err(format!("`{name}` must take only the member, and give an array that lasts until its \"replacement\""));
                };
                let mut needs_call = self.member(&only.ty).is_none_or(|it| it.0 != kind);
                self.family_formula("len", len, Site::NONE.before())?.operands(&mut |it| needs_call |= !matches!(it, Operand::Told(_)));
                if needs_call {
                    return Err(format!("`{name}` must take a `{kind}`, and its `len` must not depend on the call"));
                }
                self.export(name)?;
                let each = self.each(self.interface.through_pointer(&signature.result), note, site.after())?;
                Ok(Refresh::Loan(Named::Routine(name.to_owned()), each))
            }
            _ => Err("`refreshes` names fields of a member that is a struct, or one function that lends from a described one".to_owned()),
        }
    }

    /// The offset of a field that is a pointer.
    pub(super) fn pointer_at(&self, ty: &Type, path: &str) -> Checked<u32> {
        let (at, field) = self.field_at(ty, path)?;
        self.interface
            .is_pointer(field)
            .then_some(at)
            .ok_or_else(|| format!("`{path}` is not a pointer"))
    }
}

fn life(entry: &recipe::Member) -> Life {
    match entry.is {
        Nature::Shared => Life::Shared,
        Nature::Moving => Life::Moving,
        _ => Life::Fixed,
    }
}
