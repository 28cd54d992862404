//! The variables that the caller reaches, and the constants that plugins give.

use super::Variable;
use crate::contract::checker::Checked;
use crate::contract::shims::ShimChecker;
use crate::interface::{Item, Type};
use crate::recipe::{self, Recipe};

/// What the recipe says about the variable with this name.
pub fn variable(recipe: &Recipe, name: &str) -> Option<recipe::Variable> {
    let fits = |pattern: &str| {
        pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
    };
    recipe.drop_in.variables.iter().find(|it| fits(it.0)).map(|it| *it.1)
}

impl ShimChecker<'_> {
    /// Checks the entries that belong to no function, and gives all variables.
    pub(in crate::contract::shims) fn finish_family(&mut self) -> Checked<Vec<Variable>> {
        let (interface, own, mut all) = (self.interface, &self.recipe.drop_in, Vec::new());
        if own.family.is_empty()
            && (!own.variables.is_empty() || own.plugins.is_some() || own.unwinds)
        {
            return Err(
                "drop-in: `variables`, `plugins` and `unwinds` are accepted only beside a `family`"
                    .to_owned(),
            );
        }
        for (index, it) in interface.statics.iter().enumerate() {
            let size = self
                .size(&it.ty)
                .map_err(|_| format!("drop-in.variables: `{}` has no size", it.name))?;
            let mut pointers = Vec::new();
            self.pointers_in(&it.ty, 0, &mut pointers);
            all.push(Variable {
                name: it.name.clone(),
                item: Some(Item::Static(index)),
                size,
                pointers,
                ty: self.constant_number(&it.ty),
            });
        }
        for (name, _) in own.variables.iter().filter(|it| *it.1 == recipe::Variable::Free) {
            if !crate::names::is_identifier(name) {
                return Err(format!("drop-in.variables: `{name}` is not the name of one variable"));
            }
            all.push(Variable {
                name: name.clone(),
                item: None,
                size: 8,
                pointers: Vec::new(),
                ty: None,
            });
        }
        for (index, function) in interface.functions.iter().enumerate() {
            let is_plugin =
                own.plugins.as_ref().is_some_and(|it| function.name.starts_with(&it.prefix));
            match &function.signature {
                _ if !is_plugin
                    || own.functions.get(&function.name).is_none_or(|it| it.declare.is_none()) => {}
                Ok(signature) => {
                    let ty = Some(self.constant_type(&signature.result).ok_or(
                        "drop-in.plugins: `give` must name a \"constant\" of the `family`",
                    )?);
                    all.push(Variable {
                        name: function.name.clone(),
                        item: Some(Item::Function(index)),
                        size: 0,
                        pointers: Vec::new(),
                        ty,
                    });
                }
                Err(why) => {
                    return Err(format!(
                        "drop-in.plugins: `{}` cannot go into the sandbox: {why}",
                        function.name
                    ));
                }
            }
        }
        Ok(all)
    }

    fn pointers_in(&self, ty: &Type, at: u32, found: &mut Vec<u32>) {
        let interface = self.interface;
        match (interface.resolve(ty), interface.structure(ty)) {
            (Type::Pointer(_) | Type::Function(_), _) => found.push(at),
            (Type::Array(element, len), _) if !interface.is_plain(element) => {
                let size = interface.layout(element).map_or(0, |it| it.size);
                (0..*len).for_each(|index| self.pointers_in(element, at + index * size, found));
            }
            (_, Some((_, def))) => {
                let offsets = interface.struct_layout(def).into_iter().flat_map(|it| it.offsets);
                def.fields
                    .iter()
                    .zip(offsets)
                    .for_each(|(it, offset)| self.pointers_in(&it.ty, at + offset, found));
            }
            _ => {}
        }
    }
}
