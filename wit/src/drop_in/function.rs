//! The table of one function.

use proc_macro2::TokenStream;
use quote::quote;

use super::fields::{Flow, Use};
use super::handle::{Holds, kind_name};
use super::pointer::{Site, out_pointer};
use super::{Mapped, Scope, Tables, number, position};
use crate::abi::{self, MAX_FLAT_PARAMS, Passing};
use crate::interface::{self, Signature, Type};
use crate::recipe::{self, Annotation, Role, Term};

impl<'a> Tables<'a> {
    /// Also says whether the shim may panic, for want of a result that means failure.
    pub(super) fn function(
        &mut self,
        function: &'a interface::Function,
        signature: &'a Signature,
    ) -> Mapped<(TokenStream, bool)> {
        if signature.variadic
            || abi::flatten(self.interface, signature).params.len() > MAX_FLAT_PARAMS
        {
            return Err("it is variadic, or has more parameters than a shim passes".to_owned());
        }
        let (recipe, name) = (self.recipe, &*function.name);
        let default = recipe::Function::default();
        let entry = recipe
            .functions
            .get(name)
            .or(recipe.functions.get(&function.symbol))
            .unwrap_or(&default);
        let mut scope: Vec<_> = signature.params.iter().map(|it| (&*it.name, &it.ty)).collect();
        let count = scope.len();
        scope.push(("return", &signature.result));
        if let Some(unknown) = entry
            .args
            .keys()
            .find_map(|it| position(&scope, it).err())
            .filter(|_| entry.like.is_none())
        {
            return Err(format!("among its parameters, {unknown}"));
        }
        let mut notes: Vec<_> = scope
            .iter()
            .map(|(name, _)| entry.args.get(*name).cloned().unwrap_or_default())
            .collect();
        notes[count] = Annotation {
            status: entry.status.clone(),
            ..entry.returns.clone().unwrap_or_default()
        };

        let freed = recipe
            .handles
            .iter()
            .find(|(_, it)| it.free == name || Some(&it.free) == entry.like.as_ref());
        let releases = freed.is_none() && count == 1 && self.frees_buffers(name);
        match (freed, &entry.appends) {
            (Some((kind, _)), _) if count > 0 => notes[0].handle = Some(kind.clone()),
            (_, Some(appends)) => {
                notes[self.path(&appends.to.term, &scope)?.0[0]].is = Some(Role::Ignored)
            }
            _ if releases => notes[0].is = Some(Role::Ignored),
            _ => {}
        }
        let holds = (0..=count).map(|at| {
            self.holds(scope[at].1, &notes[at], at == count)
                .map_err(|why| format!("`{}`: {why}", scope[at].0))
        });
        let holds = holds.collect::<Mapped<Vec<_>>>()?;
        let made = holds.iter().position(|it| it.is_some_and(|it| it.new));
        if holds.iter().flatten().filter(|it| it.new).count() > 1 {
            return Err("it makes more than one handle".to_owned());
        }
        let main = made.or(holds.iter().position(Option::is_some));
        let slots = self.slots(&scope, &notes, &holds, main)?;

        let mut keys = Vec::new();
        let main = main.and_then(|at| Some((at, holds[at]?)));
        if let Some((at, _)) = main.filter(|(_, it)| !it.out) {
            let at = number(at);
            keys.push(quote!(subject: Some(#at)));
        }
        let action = match (main, &entry.appends, &notes[count].value) {
            (_, Some(appends), result) => {
                Some(self.appends(appends, &scope, &notes, result.as_ref())?)
            }
            (None, _, Some(value)) => Some(
                self.expression("value", value, &scope[..count]).map(|it| quote!(Answer(#it)))?,
            ),
            (Some((_, Holds { kind, new: true, .. })), ..) => {
                Some(kind_name(kind)).map(|it| quote!(Make(&#it)))
            }
            _ if freed.is_some() => Some(quote!(Free)),
            _ => releases.then(|| quote!(Release)),
        };
        keys.extend(action.map(|action| quote!(action: Action::#action)));
        let (facts, has_fault) = self.facts(entry, &scope, main.map(|(_, it)| it.kind))?;
        keys.extend(facts);
        let export = number(self.export(name)?);
        let always_returns = has_fault
            || freed.is_some() | releases | entry.appends.is_some()
            || self.interface.pointer(&signature.result).is_some();
        let table = quote!(Function { name: #name, export: #export, slots: &[#(#slots),*], #(#keys,)* ..Function::DEFAULT });
        Ok((table, !always_returns || entry.awaited.is_some()))
    }

    fn slots(
        &mut self,
        scope: &Scope<'a>,
        notes: &[Annotation],
        holds: &[Option<Holds<'a>>],
        main: Option<usize>,
    ) -> Mapped<Vec<TokenStream>> {
        let is_struct = |it: Holds| self.recipe.handles[it.kind].state.is_some();
        let how = Use {
            flow: Flow::In,
            streams: false,
            state: None,
            keeper: main.map(|at| scope[at].0),
            subject: main
                .and_then(|at| Some((self.handle_type(holds[at]?.kind)?, is_struct(holds[at]?)))),
            foreign: false,
            depth: 0,
        };
        let site =
            Site { scope, notes: &|name| position(scope, name).ok().map(|at| &notes[at]), how };
        let mut shapes = vec![None; scope.len()];
        for at in 0..scope.len() - 1 {
            self.counted(at, &notes[at], &site, &mut shapes)
                .map_err(|why| format!("`{}`: {why}", scope[at].0))?;
        }
        let slots = shapes.into_iter().enumerate().map(|(at, shape)| {
            let ((name, ty), note) = (scope[at], &notes[at]);
            let shape = match (shape, holds[at]) {
                (Some(shape), _) => Ok(shape),
                (_, Some(Holds { out: true, .. })) if name == "return" => {
                    Ok(quote!(Shape::NewHandle))
                }
                (_, Some(Holds { out: true, .. })) => Ok(out_pointer(&quote!(Shape::NewHandle))),
                (_, Some(holds)) => self.handle(ty, note, holds, &site, main == Some(at)),
                _ => self.argument(ty, note, &site, name == "return"),
            };
            let what = if name == "return" { "its result".to_owned() } else { format!("`{name}`") };
            let (shape, size) =
                (shape.map_err(|why| format!("{what}: {why}"))?, number(self.slot_size(ty)));
            Ok(quote!(Slot { at: #size, shape: #shape }))
        });
        slots.collect()
    }

    fn argument(
        &mut self,
        ty: &'a Type,
        note: &Annotation,
        site: &Site<'_, 'a>,
        is_result: bool,
    ) -> Mapped<TokenStream> {
        let how = Use { flow: if is_result { Flow::Out } else { Flow::In }, ..site.how };
        match (self.interface.resolve(ty), abi::passing(self.interface, ty)) {
            (Type::Void, _) if is_result => Ok(quote!(Shape::Void)),
            (_, Passing::Nothing) => Err("it has no size".to_owned()),
            (Type::Pointer(_) | Type::Function(_), _) if is_result => self.returned(ty, note, site),
            (Type::Pointer(_) | Type::Function(_), _) => self.pointer(ty, note, site),
            // C passes a struct of one scalar as that scalar.
            (Type::Named(_), Passing::Direct(_)) if self.scalar(ty).is_none() => {
                match &*self.structure(ty)?.1.fields {
                    [only] if !matches!(self.interface.resolve(&only.ty), Type::Array(..)) => {
                        self.argument(&only.ty, note, site, is_result)
                    }
                    _ => Err("a shim cannot pass this struct".to_owned()),
                }
            }
            _ => self.value(ty, note, how),
        }
    }

    /// Fills in the shapes of an array whose use the function counts through a pointer, and of that.
    fn counted(
        &mut self,
        at: usize,
        note: &Annotation,
        site: &Site<'_, 'a>,
        shapes: &mut [Option<TokenStream>],
    ) -> Mapped<()> {
        let (Some(role @ (Role::Input | Role::Output)), Some(Term::Name(len))) =
            (note.is, note.len.as_ref().map(|it| &it.term))
        else {
            return Ok(());
        };
        let Ok(len) = position(site.scope, len) else { return Ok(()) };
        let (counter, counts) =
            match note.position.as_ref().map(|it| position(site.scope, it)).transpose()? {
                Some(slot) => (slot, Some(number(slot)).map(|slot| quote!(Position(#slot)))),
                None => (len, self.interface.pointer(site.scope[len].1).map(|_| quote!(Used))),
            };
        let Some(counts) = counts else { return Ok(()) };
        let target = self.interface.pointer(site.scope[counter].1).map(|it| &it.to);
        let count = target.filter(|to| self.interface.is_integer(to));
        let is_array = self.interface.points_to_bytes(site.scope[at].1);
        let (Some(count), true, None) = (count, is_array, &note.kept_by) else {
            return Err(
                "a count must point to an integer, and be of bytes that the library does not keep"
                    .to_owned(),
            );
        };
        let count = self.sized(count, &Annotation::default(), site.how)?;
        shapes[counter] = Some(quote!(Shape::Cell { to: &#count, read: true, write: true }));
        let (output, len) = (role == Role::Output, number(len));
        shapes[at] = Some(quote!(Shape::Cursor(&Cursor {
            output: #output, active: true, len: #len, counts: Counts::#counts, total: &[]
        })));
        Ok(())
    }

    /// Whether any annotation names this function as its `free`.
    fn frees_buffers(&self, name: &str) -> bool {
        fn names(note: &Annotation, name: &str) -> bool {
            note.free.as_deref() == Some(name) || note.fields.values().any(|it| names(it, name))
        }
        let functions =
            self.recipe.functions.values().flat_map(|it| it.args.values().chain(&it.returns));
        let structs = self.recipe.structs.values().flat_map(|it| it.fields.values());
        functions.chain(structs).any(|note| names(note, name))
    }
}
