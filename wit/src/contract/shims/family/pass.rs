//! How each parameter and the result cross.

use super::formula::{Names, dotted};
use super::layout::Flow;
use super::{
    Holds, Input, Keep, Label, Lasts, Life, Named, Operand, Pass, Peer, Planes, Rows, Site, Struct,
    accept,
};
use crate::abi::{self, Passing};
use crate::contract::checker::Checked;
use crate::contract::expression::Expr;
use crate::contract::shims::ShimChecker;
use crate::interface::{Scalar, Type};
use crate::recipe::{Annotation, Role};

const ROLES: &str = "\"input\", \"string\", \"place\", \"output\", \"in\", \"out\", \"in-out\", \"rows\", \"input-rows\", \"callback\", \
                     \"context\", \"destructor\", \"notification\" and \"ignored\", and for a pointer to a pointer also \"new\", \
                     \"borrowed\" and \"array\"";

impl ShimChecker<'_> {
    pub(super) fn pass(&mut self, slot: usize, site: Site) -> Checked<Pass> {
        let (interface, (name, ty), note) = (self.interface, site.slots[slot], &site.notes[slot]);
        let is_result = name == "return";
        match (interface.resolve(ty), abi::passing(interface, ty)) {
            (Type::Void, _) if is_result => accept(note, &["value", "status"]).map(|()| Pass::Void),
            (Type::Pointer(_), _) if is_result => {
                self.gives(ty, note, site).map(|it| Pass::Gives(Box::new(it)))
            }
            (Type::Pointer(_) | Type::Function(_), _) if !is_result => {
                self.pointer_pass(slot, site)
            }
            _ if interface.scalar(ty).is_some() => {
                accept(note, if is_result { &["value", "status"] } else { &[] })?;
                self.number(ty, note, is_result).map(Pass::Number)
            }
            (_, Passing::Indirect) => {
                accept(
                    note,
                    if is_result { &["fields", "recalls", "status"] } else { &["fields", "lasts"] },
                )?;
                let flow = if is_result && note.recalls.is_none() { Flow::Out } else { Flow::In };
                let layout = self.layout(ty, note, flow, site)?;
                Ok(Pass::Struct(Box::new(Struct {
                    layout,
                    by_value: true,
                    read: !is_result,
                    write: is_result,
                    keep: Keep::Call,
                    moves: None,
                })))
            }
            _ => Err("a family cannot pass a value of this type".to_owned()),
        }
    }

    fn pointer_pass(&mut self, slot: usize, site: Site) -> Checked<Pass> {
        let (interface, ty, note) = (self.interface, site.slots[slot].1, &site.notes[slot]);
        let to = interface.through_pointer(ty);
        let reference = interface.pointer(ty).filter(|it| it.reference);
        let (pass, keys): (_, &[_]) = match note.is {
            None if note.value.as_ref().is_some_and(|it| it.text == "null") => {
                (Pass::Null, &["value"])
            }
            Some(Role::Ignored) => (Pass::Ignored, &[]),
            Some(Role::Peer) => {
                (Pass::Peer(Box::new(self.peer(ty, note, site)?)), &["through", "value", "per"])
            }
            None | Some(Role::Init) if let Some(kind) = self.kind(ty)? => {
                return self.member_use(kind, slot, site).map(|it| Pass::Member(Box::new(it)));
            }
            None if let Some(ty) = self.constant_type(ty) => (Pass::Constant(ty), &[]),
            Some(Role::Callback) => {
                (Pass::Callback(self.family_callback(ty, note)?), &["args", "returns", "during"])
            }
            Some(Role::Context) => {
                (Pass::Context, &["label", "per", "lasts", "destroyed-on-failure"])
            }
            Some(Role::Destructor) => (self.destructor(ty, note, site)?, &["of", "value"]),
            Some(Role::Notification) => (self.notification(ty)?, &[]),
            Some(Role::Input | Role::String)
                if note.is == Some(Role::Input) || interface.pointer(to).is_none() =>
            {
                (
                    Pass::Input(Box::new(self.input_pass(to, note, site)?)),
                    &["len", "kept-by", "on-demand", "taken", "to"],
                )
            }
            Some(Role::Place) if interface.pointer(to).is_none() => {
                (Pass::Place(self.input_of(note, site)?), &["within"])
            }
            Some(Role::Output) => {
                let size = self.number_size(to).ok_or_else(|| self.not_numbers(to))?;
                let len = self.family_formula(
                    "len",
                    note.len.as_ref().ok_or("an array needs a `len`")?,
                    site.before(),
                )?;
                let written =
                    self.optional_formula("written", note.written.as_ref(), site.after())?;
                (Pass::Output { size, len, written }, &["len", "written", "to"])
            }
            Some(Role::Rows | Role::InputRows) => (
                Pass::Rows(Box::new(self.rows(note, site)?)),
                &["planes", "of", "count", "len", "written"],
            ),
            Some(Role::InOut) if self.life(to) == Some(Life::Fixed) => {
                let gives =
                    self.gives(to, &Annotation { is: Some(Role::New), ..note.clone() }, site)?;
                return Ok(Pass::Out { gives: Box::new(gives), reads: self.kind(to)? });
            }
            Some(_) if interface.pointer(to).is_some() => {
                return Ok(Pass::Out { gives: Box::new(self.gives(to, note, site)?), reads: None });
            }
            Some(Role::In) => {
                (self.cell(to, note, Flow::In, site)?, &["fields", "kept-by", "lasts", "to"])
            }
            Some(Role::Out) => (self.cell(to, note, Flow::Out, site)?, &["fields", "fault", "to"]),
            Some(Role::InOut) => {
                (self.cell(to, note, Flow::InOut, site)?, &["fields", "moves", "to"])
            }
            None if let Some(it) = reference => {
                (self.cell(to, note, if it.mutable { Flow::InOut } else { Flow::In }, site)?, &[])
            }
            _ => {
                return Err(format!(
                    "the recipe does not say what this pointer is; accepted are {ROLES}"
                ));
            }
        };
        accept(note, keys).map(|()| pass)
    }

    fn input_pass(&mut self, element: &Type, note: &Annotation, site: Site) -> Checked<Input> {
        let is_string = note.is == Some(Role::String);
        // The guest may be given any bytes, but none that the caller has not set.
        let layout = self
            .interface
            .structure(element)
            .map(|_| self.layout(element, &Annotation::default(), Flow::In, site))
            .transpose()?;
        let dense = layout
            .map(|it| self.laid_out(&it))
            .filter(|it| it.runs == [(0, it.size)])
            .map(|it| it.size);
        let size = self
            .number_size(element)
            .or(dense)
            .ok_or_else(|| self.not_numbers(element) + ", and structs of those without padding")?;
        let (len, keep) = (
            self.optional_formula("len", note.len.as_ref(), site.before())?,
            self.keep(note, site)?,
        );
        if is_string && size != 1 || !is_string && len.is_none() {
            return Err("a `string` is of bytes, and an `input` needs a `len`".to_owned());
        } else if note.on_demand
            && (keep != Keep::Call || site.notes.iter().filter(|it| it.on_demand).count() > 1)
        {
            return Err(
                "only one input can be fetched `on-demand`, and the library cannot keep it"
                    .to_owned(),
            );
        }
        let taken = self.optional_formula("taken", note.taken.as_ref(), site.before())?;
        Ok(Input { size, len, is_string, keep, on_demand: note.on_demand, taken })
    }

    /// The slot of the input that a place is `within`.
    pub(super) fn input_of(&self, note: &Annotation, site: Site) -> Checked<usize> {
        let slot =
            site.param(note.within.as_deref().ok_or("say which input it is a place `within`")?)?;
        match site.notes[slot].is {
            Some(Role::Input | Role::String) => Ok(slot),
            _ => Err("`within` must name an `input` or a `string`".to_owned()),
        }
    }

    fn cell(&mut self, ty: &Type, note: &Annotation, flow: Flow, site: Site) -> Checked<Pass> {
        let (layout, keep) = (self.layout(ty, note, flow, site)?, self.keep(note, site)?);
        let has_array =
            self.laid_out(&layout).pointers.iter().any(|it| matches!(it.1, Holds::Array(_)));
        if has_array
            && self.laid_out(&layout).owned.is_none()
            && (keep != Keep::Call || flow == Flow::InOut)
        {
            return Err("a struct with arrays can be \"in-out\" only if it `owns` them, and the library cannot keep one".to_owned());
        }
        let moves = note.moves.as_ref().map(|name| {
            self.free(name, &[])
                .and_then(|_| self.export(name))
                .map(|_| Named::Routine(name.clone()))
        });
        Ok(Pass::Struct(Box::new(Struct {
            layout,
            by_value: false,
            read: flow != Flow::Out,
            write: flow != Flow::In,
            keep,
            moves: moves.transpose()?,
        })))
    }

    fn keep(&self, note: &Annotation, site: Site) -> Checked<Keep> {
        let lasts =
            |it: &Annotation| it.lasts.map_or(it.is == Some(Role::Context), |it| it != Lasts::Call);
        let params = &site.notes[..site.notes.len() - 1];
        let is_kept = params
            .iter()
            .any(|it| matches!(it.is, None | Some(Role::Context | Role::In)) && lasts(it));
        let is_fixed = |(_, ty): &(_, &Type)| {
            self.life(ty).or(self.life(self.interface.through_pointer(ty))) == Some(Life::Fixed)
        };
        match note.kept_by.as_deref() {
            None if !lasts(note) => Ok(Keep::Call),
            None | Some("context") if is_kept => Ok(Keep::Context),
            Some("member") if site.slots.iter().any(is_fixed) => Ok(Keep::Member),
            Some("library") => Ok(Keep::Family),
            _ => Err("`kept-by` is the \"context\" of a call that keeps one, a fixed \"member\" that it takes or makes, or the \"library\"".to_owned()),
        }
    }

    fn rows(&mut self, note: &Annotation, site: Site) -> Checked<Rows> {
        let (mut names, mut planes, blank, element) =
            (site.before(), None, Annotation::default(), &mut Type::Void);
        if let Some(array) = &note.planes {
            let (first, path) = dotted(&array.term)?;
            let (slot, path) = (site.param(first)?, path.join("."));
            let owner = self.interface.through_pointer(site.slots[slot].1);
            let (at, pointer) = self.field_at(owner, &path)?;
            *element = self.interface.through_pointer(pointer).clone();
            let count = note.of.as_ref().ok_or("say which field has the number `of` planes")?;
            let (offset, ty) = self.field_at(owner, count).map(|(at, ty)| (at, ty.clone()))?;
            let count =
                Expr::Operand(Operand::Given(slot, offset, self.number(&ty, &blank, false)?));
            planes = Some(Planes { slot, at, size: self.size(element)?, count });
            names = Names { own: Some((element, &blank)), ..names };
        }
        let mut formula = |key, it: &Option<_>| {
            self.family_formula(key, it.as_ref().ok_or("rows need a `count` and a `len`")?, names)
        };
        let (count, len) = (formula("count", &note.count)?, formula("len", &note.len)?);
        let written = self.optional_formula("written", note.written.as_ref(), site.after())?;
        Ok(Rows { planes, count, len, is_output: note.is == Some(Role::Rows), written })
    }

    fn notification(&self, ty: &Type) -> Checked<Pass> {
        let interface = self.interface;
        match interface.resolve(ty) {
            Type::Function(it)
                if matches!(&it.params[..], [all, len] if interface.pointer(&all.ty).is_some() && interface.scalar(&len.ty) == Some(Scalar::I32))
                    && *interface.resolve(&it.result) == Type::Void =>
            {
                Ok(Pass::Notification)
            }
            _ => Err("a notification takes an array of pointers and an `int`, and has no result"
                .to_owned()),
        }
    }

    fn destructor(&self, ty: &Type, note: &Annotation, site: Site) -> Checked<Pass> {
        let interface = self.interface;
        match interface.resolve(ty) {
            Type::Function(it)
                if matches!(&it.params[..], [only] if interface.pointer(&only.ty).is_some())
                    && *interface.resolve(&it.result) == Type::Void => {}
            _ => return Err("a destructor takes one pointer, and has no result".to_owned()),
        }
        let of = site.param(note.of.as_deref().ok_or("say what it is the destructor `of`")?)?;
        let instead = note.value.as_ref().map(|it| self.constant("value", it)).transpose()?;
        match (site.notes[of].is, instead) {
            (Some(Role::Context), None) | (Some(Role::Input | Role::String), Some(_)) => {
                Ok(Pass::Destructor { of, instead })
            }
            _ => {
                Err("a destructor is that of a `context`, or that of an input and has the `value` \
                      which makes the library copy that"
                    .to_owned())
            }
        }
    }

    fn peer(&mut self, ty: &Type, note: &Annotation, site: Site) -> Checked<Peer> {
        let kind = self.kind(ty)?.ok_or("a peer must be a member of a family")?;
        let (through, selector) = note
            .through
            .as_ref()
            .zip(note.value.as_ref())
            .ok_or("a peer needs `through` and `value`")?;
        let (interface, (_, signature)) = (self.interface, self.bound(through)?);
        let is_int = |ty| interface.scalar(ty) == Some(Scalar::I32);
        match &signature.params[..] {
            [member, text, selector, message]
                if interface.same_pointee(&member.ty, ty)
                    && [text, message].iter().all(|it| interface.pointer(&it.ty).is_some())
                    && is_int(&selector.ty)
                    && is_int(&signature.result) => {}
            _ => {
                return Err(format!(
                    "`{through}` must take the member, a string, an `int` and a message, and give an `int`"
                ));
            }
        }
        let Label(_, name) = self.label("", note, site)?;
        Ok(Peer {
            kind,
            export: self.export(through)?,
            selector: self.constant("value", selector)?,
            name,
        })
    }

    pub(super) fn label(&self, default: &str, note: &Annotation, site: Site) -> Checked<Label> {
        let per = note.per.as_ref().map(|name| site.param(name)).transpose()?;
        Ok(Label(note.label.clone().unwrap_or_else(|| default.to_owned()), per))
    }
}
