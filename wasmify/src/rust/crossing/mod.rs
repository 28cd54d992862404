//! Decides how each argument and the result of a function cross between host and guest, or says why
//! they cannot.
//!
//! A call sends one *message* with the arguments and gets one with the result. A type's [`Class`]
//! says whether it is copied, converted or kept in the guest. A [`Variant`] is a function with one
//! choice of types for its type parameters.
//!
//! - `params` and `results` have the rules for arguments and for results.
//! - `objects` has those for the host's closures, streams and other objects that a guest calls.
//! - `mapper` writes the code that converts the parts of a result which do not cross as they are.
//! - `accessors` finds the methods whose results need not cross twice.
//! - `survey` walks a type and gathers what its crossing takes.
//! - `standard` and `foreign` have the rules for the types of std and of other crates.
//! - `generics` chooses the types for type parameters, and `paths` names types from other modules.

pub mod accessors;
pub mod foreign;
pub mod generics;
mod mapper;
pub mod objects;
mod params;
pub mod paths;
mod results;
mod standard;
pub mod survey;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::{FnArg, Ident, Pat, Type};

use self::generics::{Filler, Instance};
use self::objects::{Object, Role};
pub use self::params::{Param, Pass};
pub use self::results::Outcome;
use self::survey::Survey;
use super::model::names::{self, SCALARS};
use super::model::{Def, Scope, range_of};
use crate::syntax::spell;

/// The most arguments of a call that passes only numbers.
const MAX_FLAT: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// It is copied field by field.
    Value,
    /// It lives in the guest.
    Handle,
    Converted(foreign::Conversion),
}

/// The class of a type of the crate that is being sandboxed, or why it has none. `None` for the
/// types of other crates.
pub type Classes<'a> = &'a dyn Fn(Def) -> Option<Result<Class, String>>;

#[derive(Clone)]
pub struct Problem {
    /// An offset in the function's file.
    pub at: usize,
    pub message: String,
}

#[derive(Clone)]
pub struct Function {
    pub signature: syn::Signature,
    /// Its `impl` block, with only the associated types in it.
    pub owner: Option<syn::ItemImpl>,
    pub scope: Scope,
    /// What the user has listed for its type parameters.
    pub types: Vec<Type>,
    /// Whether the types for its type parameters may be guessed from this crate's code. That is
    /// safe if its callers are in this crate, since a type that is left out then fails their build.
    pub discovers: bool,
    /// Whether its result may stay in the guest after the call, which it cannot in a transient sandbox.
    pub may_stay: bool,
    /// Whether it is a method that only reads fields.
    pub is_accessor: bool,
}

/// A function at one choice of types.
pub struct Variant {
    pub instance: Instance,
    pub params: Vec<Param>,
    pub outcome: Outcome,
    /// The type that the message has.
    pub result: Type,
    pub result_borrows: bool,
    /// The types in the result.
    pub result_survey: Survey,
    /// The expression that makes the function's result from the message's, which is `__result`.
    pub completion: TokenStream,
    /// The guest's expression for the other way, if it needs one.
    pub reduction: Option<TokenStream>,
    /// The type parameters whose values stay on the host.
    pub hosted: Vec<(Ident, Object)>,
    /// The one of those that the function's handles keep.
    pub kept: Option<Ident>,
}

/// Works out one variant.
struct Planner<'a> {
    function: &'a Function,
    classes: Classes<'a>,
    instance: &'a Instance,
    hosted: Vec<(Ident, Object)>,
    kept: Option<Ident>,
    all: &'a mut Survey,
}

pub struct Crossing {
    pub variants: Vec<Variant>,
    /// The survey of all its variants' types together.
    pub survey: Survey,
}

impl Problem {
    pub fn at(tokens: &impl ToTokens, message: impl Into<String>) -> Problem {
        Problem { at: range_of(tokens).start, message: message.into() }
    }
}

impl Function {
    pub fn new(
        signature: &syn::Signature,
        owner: Option<&syn::ItemImpl>,
        scope: Scope,
    ) -> Function {
        let is_type = |it: &&syn::ImplItem| matches!(it, syn::ImplItem::Type(_));
        let owner = owner.map(|block| syn::ItemImpl {
            attrs: Vec::new(),
            defaultness: None,
            unsafety: None,
            impl_token: block.impl_token,
            generics: block.generics.clone(),
            trait_: block.trait_.clone(),
            self_ty: block.self_ty.clone(),
            brace_token: block.brace_token,
            items: block.items.iter().filter(is_type).cloned().collect(),
        });
        let (signature, types) = (signature.clone(), Vec::new());
        Function {
            signature,
            owner,
            scope,
            types,
            discovers: false,
            may_stay: true,
            is_accessor: false,
        }
    }

    /// The function's name as messages show it, with its type and trait.
    pub fn title(&self) -> String {
        let owner = self.owner.as_ref().map(|block| match &block.trait_ {
            Some((_, of, _)) => format!("<{} as {}>::", spell(&block.self_ty), spell(of)),
            None => format!("{}::", spell(&block.self_ty)),
        });
        format!("{}{}", owner.unwrap_or_default(), self.signature.ident)
    }

    pub fn crossing(&self, classes: Classes) -> Result<Crossing, Problem> {
        let signature = &self.signature;
        if let Some(keyword) = signature.asyncness {
            return Err(Problem::at(
                &keyword,
                "an `async fn` cannot run in a sandbox; sandbox a plain function that it calls",
            ));
        }
        let mut all = Survey::default();
        let variant = |instance| {
            let (hosted, kept) = (self.hosted(), self.kept());
            Planner { function: self, classes, instance: &instance, hosted, kept, all: &mut all }
                .variant()
        };
        let variants = self.instances()?.into_iter().map(variant).collect::<Result<_, _>>()?;
        Ok(Crossing { variants, survey: all })
    }
}

impl Planner<'_> {
    fn variant(mut self) -> Result<Variant, Problem> {
        let (signature, mut params) = (&self.function.signature, Vec::new());
        for (index, input) in signature.inputs.iter().enumerate() {
            params.push(self.param(index, input)?);
        }
        let written = generics::result_of(&signature.output);
        let refuse = |why: &str| Problem::at(&written, why);
        let (outcome, mut result) = self.outcome(self.fill(&written), &params);
        let [view, reduction] =
            self.view(&mut result, &mut params).map_or([None, None], |it| it.map(Some));
        let completion = view.or_else(|| self.completion(&mut result)).ok_or_else(|| {
            refuse("a type parameter whose values stay on the host can be returned only by itself or in a `Result`, an `Option`, a `Vec` or a tuple")
        })?;
        let mut found = self.survey(&written, &result)?;
        // The stub of an instance casts its values, so the compiler does not keep their lifetimes apart.
        if !self.instance.is_empty() && found.lifetimes.len() + usize::from(found.has_static) > 1 {
            return Err(refuse(
                "the result of a generic function can have only one lifetime; return owned values",
            ));
        }
        let name = &signature.ident;
        self.check_objects(&params, &completion).map_err(|why| Problem::at(name, why))?;
        found.lifetimes.extend(self.hosted.iter().filter_map(|it| it.1.input.clone()));
        self.lend(&found, &mut params).map_err(|why| refuse(&why))?;
        self.lend_to_arguments(&mut params);
        Ok(Variant {
            instance: self.instance.clone(),
            params,
            outcome,
            result,
            result_borrows: found.borrows || found.has_static,
            result_survey: found,
            completion,
            reduction,
            hosted: self.hosted,
            kept: self.kept,
        })
    }

    /// Checks that the call has at most one object for its handles to keep, and one builder.
    fn check_objects(&mut self, params: &[Param], completion: &TokenStream) -> Result<(), String> {
        if let Some(other) =
            self.all.kept.iter().find(|it| self.kept.as_ref().is_none_or(|own| own != it))
        {
            return Err(format!(
                "a type that lives in the sandbox keeps an object of the host's, and `{other}` is not one; use the same type parameter for all"
            ));
        }
        let sources =
            params.iter().filter(|it| it.pass == Pass::Kept || !it.survey.kept.is_empty());
        let sources: Vec<_> = sources.map(|it| it.pass == Pass::Kept || it.is_handle).collect();
        if sources != [true] && (!sources.is_empty() || completion.to_string().contains("__kept")) {
            return Err("exactly one argument must have the object that the handles keep, or be the handle that has it".into());
        }
        let builders = params.iter().filter_map(Param::object).filter(|it| it.builds()).count();
        let types = self.hosted.iter().filter(|it| matches!(it.1.role, Role::Deserialize));
        if builders + types.count() > 1 {
            return Err("a function can deserialize only one type".into());
        }
        if let Some(position) = self.hosted.iter().position(|it| Some(&it.0) == self.kept.as_ref())
        {
            let (name, mut object) = self.hosted[position].clone();
            self.methods(&mut object).map_err(|why| format!("`{name}` {why}"))?;
            self.hosted[position].1 = object;
        }
        Ok(())
    }

    fn fill(&self, ty: &Type) -> Type {
        Filler { function: self.function, instance: self.instance }.fill(ty)
    }

    fn survey(&mut self, written: &dyn ToTokens, ty: &Type) -> Result<Survey, Problem> {
        let found = survey::of_type(self.classes, self.function.scope, ty);
        found.inspect(|it| self.all.absorb(it)).map_err(|it| Problem::at(&written, it.message))
    }

    fn handle(&self, ty: &Type) -> Option<Def> {
        names::local_type(self.function.scope, ty)
            .filter(|def| matches!((self.classes)(*def), Some(Ok(Class::Handle))))
    }
}

impl Crossing {
    /// The host's objects in its calls.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.variants.iter().flat_map(Variant::objects)
    }
}

impl Variant {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.params.iter().filter_map(Param::object).chain(self.hosted.iter().map(|it| &it.1))
    }

    /// Whether it takes nothing but a shared handle, and gives a number.
    pub fn is_query(&self) -> bool {
        matches!(&self.params[..], [it] if it.is_handle && it.behind == Some(false))
            && self.outcome == Outcome::Value
            && self.instance.is_empty()
            && SCALARS[..14].contains(&&*spell(&self.result))
    }

    /// Whether the call can pass numbers, with no message.
    pub fn is_flat(&self) -> bool {
        let is_number = |ty: &Type| SCALARS[..14].contains(&&*spell(ty));
        self.outcome == Outcome::Value
            && (is_number(&self.result) || spell(&self.result) == "()")
            && self.params.len() <= MAX_FLAT
            && self.params.iter().all(|it| it.pass == Pass::Value && is_number(&it.ty))
    }
}

/// The name of the struct that holds a reference to an object of this trait.
pub fn object_name(of: &str) -> String {
    format!("__Dyn{of}")
}

/// The variable of a pattern that is nothing more.
pub fn plain_name(pattern: &Pat) -> Option<Ident> {
    match pattern {
        Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() => Some(it.ident.clone()),
        _ => None,
    }
}

/// The name that a stub gives the parameter at this position, if its pattern is not one.
pub fn unnamed(index: usize) -> Ident {
    format_ident!("__wasmify_{index}")
}

pub fn type_of(input: &FnArg) -> &Type {
    match input {
        FnArg::Receiver(it) => &it.ty,
        FnArg::Typed(it) => &it.ty,
    }
}
