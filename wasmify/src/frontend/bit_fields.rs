//! Recovers bit fields from the getters that bindgen writes for them.

use wasmify_wit::interface::{BitField, Field, Scalar, Type, TypeKind};

use super::Reader;
use super::index::{DefId, DefKind};
use super::types::Scope;
use crate::syntax::words;

impl Reader<'_> {
    pub(super) fn bit_fields(&mut self, def: DefId, fields: &[Field]) -> Vec<BitField> {
        if !fields.iter().any(|field| field.name.starts_with("_bitfield_")) {
            return Vec::new();
        }
        let members = self.index.members(def);
        members.into_iter().filter_map(|member| self.getter(member, fields)).collect()
    }

    /// Reads `fn name(&self) -> T { … self._bitfield_1.get(offset, width) … }`.
    fn getter(&mut self, member: DefId, fields: &[Field]) -> Option<BitField> {
        let def = self.index.defs[member].clone();
        let DefKind::Body(item) = &def.kind else { return None };
        let signature = item.parse_without_body::<syn::ImplItemFn>()?.sig;
        let syn::ReturnType::Type(_, result) = &signature.output else { return None };
        signature.receiver().filter(|_| signature.inputs.len() == 1)?;

        let words = words(item.body());
        let at = words.iter().position(|word| word.starts_with("_bitfield_"))?;
        // In a union, `.as_ref()` comes between the unit and the call.
        let call = at + words[at..].iter().position(|word| word == "get" || word == "get_const")?;
        let number =
            |at: usize| syn::parse_str::<syn::LitInt>(words.get(at)?).ok()?.base10_parse().ok();
        let (offset, width): (u32, u32) = (number(call + 1)?, number(call + 2)?);
        let unit = fields.iter().find(|field| field.name == words[at])?;
        let Type::Array(_, bytes) = unit.ty else { return None };

        let scope = self.scope_of(member);
        let ty = self.storage(&scope, result)?;
        let fits =
            u64::from(offset) + u64::from(width) <= u64::from(bytes) * 8 && width <= ty.size() * 8;
        let (name, unit) = (def.name.clone(), unit.name.clone());
        (fits && width > 0).then_some(BitField { name, unit, offset, width, ty })
    }

    /// The integer behind a getter's result, which may be an enum or a newtype.
    fn storage(&mut self, scope: &Scope, ty: &syn::Type) -> Option<Scalar> {
        let lowered = self.lower(scope, ty).ok()?;
        if let Type::Scalar(scalar) = self.interface.resolve(&lowered) {
            return Some(*scalar);
        }
        let def = self.named(scope, ty).and_then(|def| self.through_aliases(def))?;
        let scope = self.scope_of(def);
        match &self.index.defs[def].clone().kind {
            DefKind::Enum(item) => match self.define_enum(&scope, item).ok()? {
                TypeKind::Enum(def) => Some(def.repr),
                _ => None,
            },
            DefKind::Struct(item, _) => self.scalar(&scope, &item.fields.iter().next()?.ty),
            _ => None,
        }
    }
}
