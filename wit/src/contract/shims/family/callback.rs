//! A function pointer of the caller's.

use super::layout::Flow;
use super::{Callback, Given, Life, Named, Returns, Site, accept};
use crate::abi::{self, MAX_FLAT_PARAMS};
use crate::contract::checker::{Checked, param_index};
use crate::contract::expression::Expr;
use crate::contract::shims::{ShimChecker, intern, site};
use crate::interface::Type;
use crate::recipe::{Annotation, Role};

impl ShimChecker<'_> {
    pub(super) fn family_callback(&mut self, ty: &Type, note: &Annotation) -> Checked<Named> {
        let interface = self.interface;
        let signature = match interface.resolve(ty) {
            Type::Function(it) if !it.variadic && it.params.len() <= MAX_FLAT_PARAMS => it,
            _ => return Err("it is not a pointer to a function that a guest can call".to_owned()),
        };
        let (mut slots, stated) = (site::params(signature), note.args.clone().unwrap_or_default());
        stated.keys().try_for_each(|name| param_index(signature, name).map(drop))?;
        let mut notes: Vec<_> =
            slots.iter().map(|(name, _)| stated.get(*name).cloned().unwrap_or_default()).collect();
        slots.push(("return", &signature.result));
        notes.push(note.returns.as_deref().cloned().unwrap_or_default());
        let site = Site { name: "", slots: &slots, notes: &notes };
        let params = signature.params.iter().enumerate().map(|(at, it)| {
            self.given(at, site).map_err(|why| format!("its parameter `{}`: {why}", it.name))
        });
        let params = params.collect::<Checked<Vec<_>>>()?;
        let count = |is: fn(&Given) -> bool| params.iter().filter(|it| is(it)).count();
        if count(|it| matches!(it, Given::Object { .. })) > 1
            || count(|it| matches!(it, Given::NewObject(_))) > 1
        {
            return Err("a callback takes at most one object, and makes at most one".to_owned());
        }
        if let Some(name) = &note.standard {
            self.recipe
                .functions
                .get(name)
                .and_then(|it| it.declare.as_ref())
                .ok_or("`standard` must name a function with a `declare`")?;
            self.export(name)?;
            intern(&mut self.contract.family.standard, name.clone());
        }
        let flat = abi::flatten(interface, signature);
        let flat = (flat.params.iter().map(|(_, flat)| *flat).collect(), flat.result);
        let (result, during) = (self.returns(&params, site)?, self.during(note)?);
        let callback = Callback { params, result, during, standard: note.standard.clone(), flat };
        Ok(Named::Callback(intern(&mut self.contract.family.callbacks, callback)))
    }

    fn returns(&mut self, params: &[Given], site: Site) -> Checked<Returns> {
        let (ty, note) = (site.slots[params.len()].1, &site.notes[params.len()]);
        match (self.interface.resolve(ty), note.is, &note.len) {
            (Type::Void, None, _) => Ok(Returns::Nothing),
            (_, None, _) if self.interface.scalar(ty).is_some() => {
                self.number(ty, note, false).map(Returns::Number)
            }
            (_, Some(Role::Input), Some(len)) if self.interface.points_to_bytes(ty) => {
                accept(note, &["len", "on-demand"])?;
                let len = Some(site.param(&len.text)?)
                    .filter(|at| matches!(params[*at], Given::Output { len: Expr::Number(1), .. }));
                Ok(Returns::Input {
                    len: len
                        .ok_or("the `len` of its result must name an `output` of one number")?,
                    on_demand: note.on_demand,
                })
            }
            _ => {
                Err("a callback can return a number, or an `input` of bytes with a `len`"
                    .to_owned())
            }
        }
    }

    fn given(&mut self, slot: usize, site: Site) -> Checked<Given> {
        let (interface, note) = (self.interface, &site.notes[slot]);
        let ty = &self.stated_type(site.slots[slot].1, note)?;
        if interface.scalar(ty).is_some() {
            return accept(note, &[]).and_then(|()| self.number(ty, note, true)).map(Given::Number);
        }
        let Some(to) = interface.pointer(ty).map(|it| &it.to) else {
            let is_word = interface.structure(ty).is_some_and(|(_, it)| {
                it.fields.len() > 1 && it.fields.iter().all(|it| interface.is_integer(&it.ty))
            });
            let size = self.size(ty).ok().filter(|size| is_word && *size <= 8);
            return size.map(Given::Word).ok_or_else(|| "accepted are numbers, pointers to data, and structs of integers of up to 8 bytes".to_owned());
        };
        let len = self.optional_formula("len", note.len.as_ref(), site.before())?;
        let (given, keys): (_, &[_]) = match (note.is, len, self.number_size(to)) {
            (Some(Role::Context), ..) => (Given::Context, &[]),
            (None, ..)
                if self.state_of(ty).is_some()
                    || self.life(ty).is_some_and(|it| it != Life::Fixed) =>
            {
                (Given::Subject, &[])
            }
            _ if let Some(given) = self.object_param(ty, note)? => {
                (given, &["last", "freed", "allocate"])
            }
            (Some(Role::Array), Some(len), _)
                if self.life(to) == Some(Life::Fixed)
                    && let Some(kind) = self.kind(to)? =>
            {
                (Given::Members { kind, len }, &["len"])
            }
            (Some(Role::Strings), Some(len), _) if interface.points_to_bytes(to) => {
                (Given::Strings { len, optional: note.optional }, &["len", "optional"])
            }
            (Some(Role::Input), Some(len), Some(size)) => {
                (Given::Input { size, len, is_utf8: note.utf8 }, &["len", "utf8", "to"])
            }
            (Some(Role::Place), ..) => {
                let input = Some(self.input_of(note, site)?).filter(|at| {
                    *at < slot
                        && site.notes[*at]
                            .len
                            .as_ref()
                            .is_some_and(|it| it.text == site.slots[slot].0)
                });
                (
                    Given::Place(input.ok_or("it must be the `len` of an earlier input")?),
                    &["within"],
                )
            }
            (Some(Role::Output), Some(len), Some(size)) => {
                (Given::Output { size, len }, &["len", "to"])
            }
            (Some(Role::String), None, _) if interface.is_bytes(to) => {
                (Given::String { optional: note.optional }, &["optional"])
            }
            (Some(Role::In), None, _) => (
                Given::Struct(self.layout(to, &Annotation::default(), Flow::Out, Site::NONE)?),
                &[],
            ),
            _ => {
                return Err("the recipe does not say what this pointer is; accepted are \"context\", \"string\", \"in\", \"place\", and \
                            with a `len` \"input\", \"output\", \"strings\" and \"array\""
                    .to_owned());
            }
        };
        accept(note, keys).map(|()| given)
    }
}
