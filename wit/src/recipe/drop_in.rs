//! The `drop-in` table of a recipe: entries that give shims, and no methods.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cursors, Expression, Function, Handle, Recipe, Status};

/// How long a chain of `like` may be.
const MAX_LIKE: usize = 8;

/// What only shims need to know.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct DropIn {
    /// Features that only choose how the native library is found or built.
    pub without: Vec<String>,
    /// These add to [`Recipe::statuses`].
    pub statuses: BTreeMap<String, Status>,
    /// These add to [`Recipe::handles`].
    pub handles: BTreeMap<String, Handle>,
    /// These add to [`Recipe::structs`].
    pub structs: BTreeMap<String, Cursors>,
    /// Each adds to the entry of its name in [`Recipe::functions`].
    pub functions: BTreeMap<String, Function>,
}

/// A step that can be given its input a piece at a time.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Pieces {
    /// The arguments for which that is so.
    pub when: Option<Expression>,
    /// The results after which the library wants more.
    #[serde(rename = "while")]
    pub wants_more: Expression,
}

/// A function that does nothing but add its input to a buffer that the caller is to free.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Appends {
    /// The pointer to the struct that describes the buffer, and that struct's type.
    pub to: Expression,
    /// The struct's name.
    #[serde(rename = "type")]
    pub ty: String,
    /// Its fields.
    pub ptr: String,
    /// The field with the bytes in use.
    pub len: String,
    /// The field with the bytes allocated.
    pub capacity: Option<String>,
}

impl DropIn {
    pub(super) fn overlay(&mut self, user: DropIn) {
        self.without.extend(user.without);
        self.statuses.extend(user.statuses);
        self.handles.extend(user.handles);
        self.structs.extend(user.structs);
        self.functions.extend(user.functions);
    }
}

impl Recipe {
    /// The recipe as shims read it: with its `drop-in` table merged in, and each `like` followed.
    pub fn for_shims(&self) -> Result<Recipe, String> {
        let mut merged = self.clone();
        let own = std::mem::take(&mut merged.drop_in);
        merged.statuses.extend(own.statuses);
        merged.handles.extend(own.handles);
        merged.structs.extend(own.structs);
        merged.functions.retain(|_, entry| entry.calls.is_none());
        for (name, entry) in own.functions {
            let base = merged.functions.remove(&name).unwrap_or_default();
            merged.functions.insert(name, entry.over(base));
        }
        let written = merged.functions.clone();
        for (name, entry) in &mut merged.functions {
            let mut next = entry.like.clone();
            for depth in 0.. {
                let Some(other) = next else { break };
                if depth == MAX_LIKE {
                    return Err(format!("functions.{name}: `like` goes in a circle"));
                }
                let frees = merged.handles.values().any(|handle| handle.free == other);
                let Some(mut base) = written.get(&other).cloned().or(frees.then(Function::default))
                else {
                    return Err(format!(
                        "functions.{name}: `like` names `{other}`, which has no entry"
                    ));
                };
                next = base.like.take();
                *entry = Function { like: Some(other), ..entry.clone().over(base) };
            }
        }
        Ok(merged)
    }
}

impl Function {
    fn over(self, mut base: Function) -> Function {
        base.args.extend(self.args);
        base.tells.extend(self.tells);
        Function {
            status: self.status.or(base.status),
            returns: self.returns.or(base.returns),
            like: self.like.or(base.like),
            fault: self.fault.or(base.fault),
            codes: self.codes.or(base.codes),
            requires: self.requires.or(base.requires),
            ensures: self.ensures.or(base.ensures),
            setting: self.setting.or(base.setting),
            once: self.once.or(base.once),
            restarts: self.restarts.or(base.restarts),
            pieces: self.pieces.or(base.pieces),
            retried: self.retried.or(base.retried),
            awaited: self.awaited.or(base.awaited),
            calls_back: self.calls_back.or(base.calls_back),
            pure: self.pure.or(base.pure),
            appends: self.appends.or(base.appends),
            optional: self.optional,
            ..base
        }
    }
}
