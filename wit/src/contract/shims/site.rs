//! Where a slot is: among which neighbours, and in what kind of call.

use crate::contract::checker::Checked;
use crate::interface::{Signature, Struct, Type};
use crate::recipe::Annotation;
use crate::spelling::suggestion;

/// The parameters of a function or the fields of a struct, as an expression names them.
pub type Scope<'s> = [(&'s str, &'s Type)];

/// The direction in which a value crosses.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Flow {
    #[default]
    In,
    Out,
    InOut,
    /// The value is a handle's struct, which the function makes from nothing.
    Init,
}

/// The handle that decides in which instance a call runs.
#[derive(Clone, Copy)]
pub struct Subject<'s> {
    /// The name of its slot.
    pub name: &'s str,
    pub ty: &'s Type,
    /// It is a struct of the caller's.
    pub is_struct: bool,
}

/// How a function uses a value.
#[derive(Clone, Copy, Default)]
pub struct Access<'s> {
    pub flow: Flow,
    /// The function moves the value's cursors.
    pub streams: bool,
    /// The field that holds the handle, if the value is a handle's struct.
    pub state: Option<&'s str>,
    pub subject: Option<Subject<'s>>,
    /// The value belongs to a handle other than the subject.
    pub foreign: bool,
    /// The number of structs that lead to the value.
    pub depth: usize,
}

/// The slots of one function or struct. `notes` has an annotation for each item of `scope`.
pub struct Site<'s> {
    pub scope: &'s Scope<'s>,
    pub notes: &'s [Annotation],
    pub access: Access<'s>,
}

impl<'s> Site<'s> {
    /// Whether the library keeps the annotated pointer after the call.
    pub fn kept(&self, note: &Annotation) -> Checked<bool> {
        match (note.kept_by.as_deref(), self.access.subject) {
            (None, _) => Ok(false),
            (Some(named), Some(subject)) if named == subject.name || named == "handle" => Ok(true),
            _ => Err("`kept-by` must name the handle that the function makes, or else its first"
                .to_owned()),
        }
    }

    /// The slots that are known before the call.
    pub fn before(&self) -> &'s Scope<'s> {
        &self.scope[..self.scope.iter().take_while(|(name, _)| *name != "return").count()]
    }

    pub fn flowing(&self, flow: Flow) -> Access<'s> {
        Access { flow, ..self.access }
    }
}

pub fn params(signature: &Signature) -> Vec<(&str, &Type)> {
    signature.params.iter().map(|param| (&*param.name, &param.ty)).collect()
}

pub fn fields(def: &Struct) -> Vec<(&str, &Type)> {
    def.fields.iter().map(|field| (&*field.name, &field.ty)).collect()
}

pub fn position(scope: &Scope, name: &str) -> Checked<usize> {
    let names = || scope.iter().map(|(name, _)| *name);
    let found = names().position(|other| other == name);
    found.ok_or_else(|| format!("there is no `{name}` here{}", suggestion(name, names())))
}
