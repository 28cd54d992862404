//! Checks one function, and gives each of its slots a shape.

use super::handle::HandleSlot;
use super::model::{self, Action, Counts, Shape, Shim, ShimChecker, Slot, Table, intern};
use super::pointer::out_pointer;
use super::site::{self, Access, Flow, Site, Subject, position};
use crate::abi::{self, MAX_FLAT_PARAMS, Passing};
use crate::contract::checker::{Checked, param_index};
use crate::interface::{Function, Signature, Type};
use crate::recipe::{self, Annotation, Role, Term};

impl<'a> ShimChecker<'a> {
    pub(super) fn shim(&mut self, function: &Function, signature: &Signature) -> Checked<Shim> {
        let (recipe, name, blank) = (self.recipe, &*function.name, recipe::Function::default());
        let entry = recipe.functions.get(name).or(recipe.functions.get(&function.symbol));
        let entry = entry.unwrap_or(&blank);
        entry.unsupported.clone().map_or(Ok(()), Err)?;
        let declared = signature.params.len();
        if let Some(stated) = entry.params.as_ref().map(Vec::len).filter(|it| *it != declared) {
            return Err(format!("`params` has {stated} names, and it has {declared}"));
        }
        let is_hosts = entry.allocates == Some(true) || declared == 1 && self.frees_buffers(name);
        if !recipe.drop_in.family.is_empty() && !is_hosts {
            return self.family_shim(name, signature, entry);
        } else if signature.variadic {
            return Err("it is variadic, which needs a recipe with a `family`".to_owned());
        } else if abi::flatten(self.interface, signature).params.len() > MAX_FLAT_PARAMS {
            return Err("it has more parameters than a shim passes".to_owned());
        }
        // An entry inherits annotations through `like` for parameters that it may not have.
        if entry.like.is_none() {
            entry.args.keys().try_for_each(|name| param_index(signature, name).map(drop))?;
        }
        let (mut scope, result) = (site::params(signature), signature.params.len());
        let notes =
            scope.iter().map(|(name, _)| entry.args.get(*name).cloned().unwrap_or_default());
        let mut notes: Vec<_> = notes.collect();
        scope.push(("return", &signature.result));
        let returns = entry.returns.clone().unwrap_or_default();
        notes.push(Annotation { status: entry.status.clone(), ..returns });

        let allocates = entry.allocates == Some(true);
        if allocates {
            let is_size =
                matches!(&*signature.params, [only] if self.interface.is_integer(&only.ty));
            let fits = is_size && self.interface.pointer(&signature.result).is_some();
            fits.then_some(())
                .ok_or("a function that `allocates` takes a size, and gives a pointer")?;
            notes[result].is = Some(Role::Ignored);
        }
        let is_this = |free: &String| free == name || Some(free) == entry.like.as_ref();
        let freed = recipe.handles.iter().find(|(_, it)| is_this(&it.free));
        let releases = freed.is_none() && result == 1 && self.frees_buffers(name);
        match (freed, &entry.appends) {
            (Some((handle, _)), _) if result > 0 => notes[0].handle = Some(handle.clone()),
            (_, Some(appends)) => {
                notes[self.path(&appends.to.term, &scope)?.0[0]].is = Some(Role::Ignored)
            }
            _ if releases => notes[0].is = Some(Role::Ignored),
            _ => {}
        }
        let handles = scope.iter().zip(&notes).enumerate().map(|(at, ((name, ty), note))| {
            self.handle_slot(ty, note, at == result).map_err(|why| format!("`{name}`: {why}"))
        });
        let handles = handles.collect::<Checked<Vec<_>>>()?;
        let all = || handles.iter().enumerate().filter_map(|(at, handle)| Some((at, (*handle)?)));
        let mut made = all().filter(|(_, handle)| handle.new);
        let main = made.next().or(all().next());
        if made.next().is_some() {
            return Err("it makes more than one handle".to_owned());
        }
        let subject = main.and_then(|(at, handle)| {
            let is_struct = handle.entry.state.is_some();
            Some(Subject { name: scope[at].0, ty: self.handle_type(handle.name)?, is_struct })
        });
        let access = Access { subject, ..Access::default() };
        let site = Site { scope: &scope, notes: &notes, access };
        let slots = self.slots(&site, &handles)?;

        let action = match (main, &entry.appends, &notes[result].value) {
            _ if allocates => Some(Action::Allocate),
            (_, Some(appends), value) => Some(self.appends(appends, &site, value.as_ref())?),
            _ if let Some(field) = &entry.releases => Some(self.releases(field, &site, &slots)?),
            (None, _, Some(value)) => {
                Some(Action::Answer(self.expression("value", value, site.before())?))
            }
            (Some(_), _, Some(_)) => {
                return Err(
                    "`returns.value` is accepted only for a function without handles".to_owned()
                );
            }
            (Some((_, handle)), ..) if handle.new => Some(Action::Make(handle.name.to_owned())),
            _ if freed.is_some() => Some(Action::Free),
            _ => releases.then_some(Action::Release),
        };
        let facts = self.facts(entry, &site, &slots)?;
        if let Some((_, handle)) = main {
            self.uses_handle(handle.name, facts.restarts.is_some());
        }
        let always_returns = facts.fault.is_some()
            || freed.is_some() | releases | entry.appends.is_some() | entry.releases.is_some()
            || self.interface.pointer(&signature.result).is_some();
        let may_panic = !always_returns || facts.panics || facts.awaited.is_some();
        let subject = main.filter(|(_, handle)| !handle.out).map(|(at, _)| at);
        let table = Table::Function(Box::new(model::Function {
            export: self.export(name)?,
            slots,
            subject,
            action,
            facts,
        }));
        Ok(Shim { table, may_panic, relied_on: std::mem::take(&mut self.contract.relied_on) })
    }

    /// The number by which a shim calls the function `name`.
    pub(super) fn export(&mut self, name: &str) -> Checked<usize> {
        let (index, function) = self.declared(name)?;
        function.signature.as_ref().map_err(|why| format!("`{name}` has no shim: {why}"))?;
        Ok(intern(&mut self.contract.exports, index))
    }

    fn slots(&mut self, site: &Site, handles: &[Option<HandleSlot<'a>>]) -> Checked<Vec<Slot>> {
        let mut shapes = vec![None; site.scope.len()];
        for (at, (name, _)) in site.before().iter().enumerate() {
            self.counted(at, site, &mut shapes).map_err(|why| format!("`{name}`: {why}"))?;
        }
        let slots = shapes.into_iter().enumerate().map(|(at, shape)| {
            let ((name, ty), note) = (site.scope[at], &site.notes[at]);
            let is_result = name == "return";
            let shape = match (shape, handles[at]) {
                (Some(shape), _) => Ok(shape),
                (_, Some(handle)) if handle.out && is_result => Ok(Shape::NewHandle),
                (_, Some(handle)) if handle.out => Ok(out_pointer(Shape::NewHandle)),
                (_, Some(handle)) => self.handle(at, handle, site),
                _ => self.argument(ty, note, site, is_result),
            };
            let what = if is_result { "its result".to_owned() } else { format!("`{name}`") };
            let at = self.interface.layout(ty).map_or(0, |layout| layout.size);
            Ok(Slot { at, shape: shape.map_err(|why| format!("{what}: {why}"))? })
        });
        slots.collect()
    }

    fn argument(
        &mut self,
        ty: &Type,
        note: &Annotation,
        site: &Site,
        is_result: bool,
    ) -> Checked<Shape> {
        let interface = self.interface;
        match (interface.resolve(ty), abi::passing(interface, ty)) {
            (Type::Void, _) if is_result => Ok(Shape::Void),
            (_, Passing::Nothing) => Err("it has no size".to_owned()),
            (Type::Pointer(_), _) if is_result && note.is == Some(Role::Ignored) => {
                Ok(Shape::Cleared)
            }
            (Type::Pointer(_) | Type::Function(_), _) if is_result => self.returned(ty, note, site),
            (Type::Pointer(_) | Type::Function(_), _) => self.pointer(ty, note, site),
            // C passes a struct of one scalar as that scalar.
            (Type::Named(_), Passing::Direct(_)) if interface.scalar(ty).is_none() => {
                match &*self.structure(ty)?.1.fields {
                    [only] if !matches!(interface.resolve(&only.ty), Type::Array(..)) => {
                        self.argument(&only.ty, note, site, is_result)
                    }
                    _ => Err("a shim cannot pass this struct".to_owned()),
                }
            }
            _ => self.value(ty, note, site.flowing(if is_result { Flow::Out } else { Flow::In })),
        }
    }

    /// If the function counts its use of the array in the slot `at` through a pointer, this fills
    /// in the shapes of the array and of that pointer.
    fn counted(&mut self, at: usize, site: &Site, shapes: &mut [Option<Shape>]) -> Checked<()> {
        let (interface, note) = (self.interface, &site.notes[at]);
        let Some(role @ (Role::Input | Role::Output)) = note.is else { return Ok(()) };
        if note.stride.is_some() {
            return Ok(());
        }
        let len = match note.len.as_ref().map(|len| &len.term) {
            Some(Term::Name(len)) => position(site.scope, len).ok(),
            _ => None,
        };
        let (len, counter, counts) = match (len, &note.position) {
            (Some(len), Some(name)) => {
                let slot = position(site.scope, name)?;
                (len, slot, Counts::Position(slot))
            }
            (Some(len), None) if interface.pointer(site.scope[len].1).is_some() => {
                (len, len, Counts::Used)
            }
            (None, Some(_)) => {
                return Err("`position` needs a `len` that names a parameter".to_owned());
            }
            _ => return Ok(()),
        };
        let count = interface.pointer(site.scope[counter].1).map(|it| &it.to);
        let count = count.filter(|to| interface.is_integer(to));
        let (Some(count), true, None) =
            (count, interface.points_to_bytes(site.scope[at].1), &note.kept_by)
        else {
            return Err(
                "a count must point to an integer, and be of bytes that the library does not keep"
                    .to_owned(),
            );
        };
        let to = self.stored(count, &Annotation::default(), site.access)?;
        let output = role == Role::Output;
        shapes[counter] = Some(Shape::Cell { to, read: true, write: true });
        shapes[at] = Some(Shape::Cursor { output, active: true, len, counts, total: Vec::new() });
        Ok(())
    }

    /// Whether any annotation names this function as its `free`.
    fn frees_buffers(&self, name: &str) -> bool {
        fn names(note: &Annotation, name: &str) -> bool {
            note.free.as_deref() == Some(name) || note.fields.values().any(|it| names(it, name))
        }
        let entries =
            self.recipe.functions.values().flat_map(|it| it.cases.iter().flatten().chain([it]));
        let functions = entries.flat_map(|it| it.args.values().chain(&it.returns));
        let structs = self.recipe.structs.values().flat_map(|it| it.fields.values());
        functions.chain(structs).any(|note| names(note, name))
    }
}
