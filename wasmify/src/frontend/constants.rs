//! Collects the public constants whose values can be worked out.

use std::collections::{HashMap, HashSet};

use wasmify_wit::interface::{Constant, Scalar, Type, Value};

use super::index::{DefId, DefKind};
use super::value::ConstValue;
use super::{Reader, attributes, names};

impl Reader<'_> {
    pub(super) fn read_constants(&mut self, declared: &[DefId]) {
        let found: Vec<(DefId, Constant)> =
            declared.iter().filter_map(|&id| Some((id, self.constant(id)?))).collect();
        let mut namesakes: HashMap<&str, Vec<&Constant>> = HashMap::new();
        for (_, constant) in &found {
            namesakes.entry(&constant.name).or_default().push(constant);
        }
        let mut taken = HashSet::new();
        for (id, constant) in &found {
            let same = |other: &&Constant| other.value == constant.value && other.ty == constant.ty;
            let name = match namesakes[&*constant.name].iter().all(same) {
                true if taken.contains(&constant.name) => continue,
                true => constant.name.clone(),
                false => self.qualified(&self.index.defs[*id], &constant.name),
            };
            let name = names::unique(name, |name| taken.contains(name));
            taken.insert(name.clone());
            self.interface.constants.push(Constant { name, ..constant.clone() });
        }
    }

    fn constant(&mut self, id: DefId) -> Option<Constant> {
        let def = self.index.defs[id].clone();
        let DefKind::Constant(item) = &def.kind else { return None };
        let value = match def.public.then(|| self.value_of(id))?? {
            ConstValue::Integer(value, _) => Value::Integer(value),
            ConstValue::Float(value) => Value::Float(value),
            ConstValue::Bytes(mut bytes) => {
                bytes.pop_if(|last| *last == 0);
                Value::Text(bytes)
            }
        };
        let scope = self.scope_of(id);
        let ty = match value {
            Value::Text(_) => Type::pointer_to(Type::Scalar(Scalar::Char)),
            _ => self.lower(&scope, &item.ty).ok()?,
        };
        Some(Constant { name: def.name.clone(), docs: attributes::docs(&item.attrs), ty, value })
    }
}
