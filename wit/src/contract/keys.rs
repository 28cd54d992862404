//! Refuses keys that would have no effect where the user has put them.
//!
//! Entries are checked as they are written, before `like` and the `drop-in` table combine them.

use std::collections::BTreeMap;

use super::checker::{Checked, field_index, named_type, param_index};
use crate::abi::{self, Flat, Passing};
use crate::interface::{Interface, Signature, Type};
use crate::recipe::{Annotation, Function, Recipe, Role, Struct};

/// What an annotation describes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Param,
    Result,
    Field,
    CallbackParam,
}

/// The problems of the tables that both methods and shims read.
pub fn in_shared_tables(interface: &Interface, recipe: &Recipe) -> Vec<String> {
    Tables { interface, only_shims: false }.problems(&recipe.functions, &recipe.structs)
}

pub fn in_drop_in_tables(interface: &Interface, recipe: &Recipe) -> Vec<String> {
    // The checker of families looks at the keys itself.
    let mut problems = match recipe.drop_in.family.is_empty() {
        true => Tables { interface, only_shims: true }
            .problems(&recipe.drop_in.functions, &recipe.drop_in.structs),
        false => Vec::new(),
    };
    problems.extend(recipe.drop_in.statuses.iter().filter_map(|(name, status)| {
        let why = only(status.method_keys(), &["failed", "fault", "no-memory", "codes", "lowest"])
            .err()?;
        Some(format!("statuses.{name}: {why}"))
    }));
    problems.iter().map(|problem| format!("drop-in.{problem}")).collect()
}

/// Refuses the first of the `keys` that is not `accepted`.
pub fn only<'k>(mut keys: impl Iterator<Item = &'k str>, accepted: &[&str]) -> Checked<()> {
    let Some(key) = keys.find(|key| !accepted.contains(key)) else { return Ok(()) };
    Err(match accepted {
        [] => format!("`{key}` means nothing here, and no other key is accepted"),
        _ => format!("`{key}` means nothing here; accepted are `{}`", accepted.join("`, `")),
    })
}

struct Tables<'a> {
    interface: &'a Interface,
    only_shims: bool,
}

impl Tables<'_> {
    fn problems(
        &self,
        functions: &BTreeMap<String, Function>,
        structs: &BTreeMap<String, Struct>,
    ) -> Vec<String> {
        let functions = functions.iter().filter(|(_, it)| !it.optional).filter_map(|(name, it)| {
            let function = self.interface.function(it.calls.as_ref().unwrap_or(name))?;
            let why = self.function(it, function.signature.as_ref().ok()?).err()?;
            Some(format!("functions.{name}: {why}"))
        });
        let structs = structs.iter().filter(|(_, it)| !it.optional).filter_map(|(name, it)| {
            let why = self.fields(&it.fields, &Type::Named(name.clone())).err()?;
            Some(format!("structs.{name}: {why}"))
        });
        functions.chain(structs).collect()
    }

    fn function(&self, entry: &Function, signature: &Signature) -> Checked<()> {
        if let Some(key) = entry.method_keys().next().filter(|_| self.only_shims) {
            return Err(format!(
                "`{key}` means nothing to a shim; it is accepted under `functions`"
            ));
        }
        if let Some(key) = entry.family_keys().next() {
            return Err(format!(
                "`{key}` is accepted only under `drop-in`, in a recipe with a `family`"
            ));
        }
        match entry.params.as_ref().map(Vec::len) {
            Some(_) if !self.only_shims => {
                return Err("`params` is accepted only under `drop-in.functions`".to_owned());
            }
            // The check of the shim reports this, and the names mean nothing until it is mended.
            Some(stated) if stated != signature.params.len() => return Ok(()),
            _ => {}
        }
        self.params(&entry.args, signature, Target::Param)?;
        let Some(note) = &entry.returns else { return Ok(()) };
        self.annotation(note, &signature.result, Target::Result)
            .map_err(|why| format!("returns: {why}"))
    }

    fn params(
        &self,
        notes: &BTreeMap<String, Annotation>,
        signature: &Signature,
        target: Target,
    ) -> Checked<()> {
        notes.iter().try_for_each(|(name, note)| {
            let ty = &signature.params[param_index(signature, name)?].ty;
            self.annotation(note, ty, target).map_err(|why| format!("args.{name}: {why}"))
        })
    }

    fn fields(&self, notes: &BTreeMap<String, Annotation>, ty: &Type) -> Checked<()> {
        let Some((owner, def)) = self.interface.structure(ty) else { return Ok(()) };
        notes.iter().try_for_each(|(name, note)| {
            let ty = &def.fields[field_index(owner, def, name)?].ty;
            self.annotation(note, ty, Target::Field).map_err(|why| format!("fields.{name}: {why}"))
        })
    }

    fn annotation(&self, note: &Annotation, ty: &Type, target: Target) -> Checked<()> {
        let mut value = self.interface.through_pointer(ty);
        while let Type::Array(element, _) = self.interface.resolve(value) {
            value = element;
        }
        let mut accepted = self.accepted(note, ty, value, target)?;
        accepted.retain(|key| !(self.only_shims && ["bound", "count", "limited"].contains(key)));
        if self.only_shims
            && note.is == Some(Role::Input)
            && matches!(target, Target::Param | Target::Field)
        {
            accepted.extend(["count", "stride"]);
        }
        only(note.keys(), &accepted)?;
        if let Some(name) = note.types.keys().find(|it| named_type(self.interface, it).is_none()) {
            return Err(format!("there is no type `{name}`"));
        }
        if let (Some(notes), Type::Function(callback)) = (&note.args, self.interface.resolve(ty)) {
            self.params(notes, callback, Target::CallbackParam)?;
        }
        self.fields(&note.fields, value)
    }

    /// The keys that go with the annotation's role. `value` is what `ty` is, points to or has as
    /// its elements.
    fn accepted(
        &self,
        note: &Annotation,
        ty: &Type,
        value: &Type,
        target: Target,
    ) -> Checked<Vec<&'static str>> {
        use Role::*;
        let interface = self.interface;
        let passing = abi::passing(interface, ty);
        let is_pointer = passing == Passing::Direct(Flat::Pointer);
        let of_value: &[_] = match (interface.structure(value), interface.scalar(value)) {
            // A struct of one number is passed as that number.
            (Some(_), _) if matches!(passing, Passing::Direct(Flat::Number(_))) => {
                &["fields", "status"]
            }
            (Some(_), _) => &["fields"],
            (_, None) => &[],
            _ if target == Target::Result => &[],
            _ if target == Target::Field || is_pointer => &["status", "fault"],
            _ => &["status"],
        };
        let keys: &[&[_]] = match (note.is, target) {
            (None | Some(Plain), _) | (Some(In), Target::Field) if !is_pointer => {
                &[&["value"], of_value]
            }
            (Some(Ignored), Target::Field) if interface.is_pointer(value) => &[],
            _ if !is_pointer => {
                return Err(
                    "it is not a pointer, so it can only be \"plain\", or \"in\" as a field"
                        .to_owned(),
                );
            }
            (Some(Context), Target::CallbackParam) => &[&["value"]],
            (Some(String | Strings), Target::CallbackParam) | (Some(Strings), _) => {
                &[&["len", "optional"]]
            }
            (Some(Input | Output | Array), Target::CallbackParam) => &[&["len"]],
            (_, Target::CallbackParam) | (Some(Plain | Ignored | Message), _) => &[],
            (None, Target::Result) => &[&["handle", "optional", "value"]],
            (None, Target::Field) => &[&["value"]],
            (None, _) => &[&["handle", "optional", "kept-by", "value"], of_value],
            (Some(Input), Target::Field) => &[&["len", "until", "kept-by"], of_value],
            (Some(Input), _) => &[&["len", "until", "position", "kept-by"], of_value],
            (Some(Output), Target::Field) => &[&["len", "written", "kept-by"]],
            (Some(Output), _) => &[&["len", "written", "position", "kept-by", "bound", "limited"]],
            (Some(Rows), _) => &[&["len", "count", "written"]],
            (Some(String), Target::Result) => {
                &[&["len", "optional", "free", "kept-by", "replaced"]]
            }
            (Some(String), _) => &[&["optional", "kept-by"]],
            (Some(Buffer), _) if !note.types.is_empty() => &[&["types", "free"]],
            (Some(Buffer | Array), _) => &[&["len", "bound", "free", "kept-by", "replaced"]],
            (Some(Out), _) if note.handle.is_some() => &[&["handle"]],
            (Some(In | InOut), _) if note.handle.is_some() => &[&["handle", "kept-by"], of_value],
            (Some(Init | Stream), _) => &[&["handle", "kept-by"], of_value],
            (Some(Out), _) if interface.is_pointer(value) => {
                &[&["handle", "len", "free", "kept-by", "replaced"]]
            }
            (Some(In), _) => &[&["optional", "types"], of_value],
            (Some(Out | Scratch | InOut), _) => &[of_value],
            (Some(Callback), _) => &[&["kept-by", "args"]],
            (Some(Context), _) => &[&["kept-by"]],
            (
                Some(
                    New | Borrowed | Destructor | Peer | Annex | Place | Opaque | Link | InputRows
                    | Notification,
                ),
                _,
            ) => {
                return Err(
                    "this role is accepted only in a recipe with a `drop-in.family`".to_owned()
                );
            }
        };
        Ok(keys.concat())
    }
}
