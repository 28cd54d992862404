//! The generated crate. [`Bindings::check`] turns an interface and a recipe into a plan or a list
//! of problems, and the generators print that plan without failing.

mod check;
mod hints;
mod methods;
mod plan;
mod raw;
mod root;
mod spelling;

pub(crate) use self::check::{RESERVED_METHODS, cursors_of};
use self::plan::Plan;
use self::spelling::Spelling;
pub(crate) use self::spelling::{flat_type, number, option, scalar};
use crate::File;
use crate::interface::Interface;
use crate::recipe::Recipe;

/// An interface and a recipe that fit each other.
pub struct Bindings<'a> {
    interface: &'a Interface,
    name: String,
    plan: Plan<'a>,
}

/// What a bound function has above the raw layer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// The method of this name.
    Method(String),
    /// Nothing yet. These annotations would give it a method, if they are true.
    Hint(String),
    /// Nothing.
    Raw,
}

impl<'a> Bindings<'a> {
    /// `name` is the library's short name, such as `zstd`.
    pub fn check(
        interface: &'a Interface,
        recipe: &'a Recipe,
        name: &str,
    ) -> Result<Self, Vec<String>> {
        Ok(Self { interface, name: name.to_owned(), plan: check::plan(interface, recipe)? })
    }

    /// The crate's sources. They embed `module.wasm` and `compiled/`.
    pub fn generate(&self, description: &str) -> Vec<File> {
        let spelling = Spelling::new(self.interface);
        let exports = crate::guest::exports(self.interface, &self.name);
        let mut files = raw::generate(&spelling, &exports);
        files.push(methods::generate(&spelling, &self.plan));
        files.push(root::generate(&self.plan, description));
        files
    }

    /// How the safe crate offers the function of this name.
    pub fn form(&self, function: &str) -> Form {
        let method = self.plan.methods.iter().find(|method| method.function.name == function);
        let frees = self.plan.handles.iter().any(|handle| handle.free.name == function);
        match (method, self.interface.function(function).map(|function| &function.signature)) {
            (Some(method), _) => Form::Method(method.name.clone()),
            (None, Some(Ok(signature))) if !frees => {
                hints::suggest(self.interface, &self.plan, signature).map_or(Form::Raw, Form::Hint)
            }
            _ => Form::Raw,
        }
    }

    /// The recipe's entries that this build of the library has no use for.
    pub fn skipped(&self) -> &[String] {
        &self.plan.skipped
    }
}
