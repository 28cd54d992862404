//! What each type holds, which decides how it is spelt and whether it can be bound at all.

use std::collections::{HashMap, HashSet};

use wit_bindgen_core::wit_parser::{Handle, Resolve, Type, TypeDefKind, TypeId};

/// The component model's own limit. The runtime's is higher.
const MAX_DEPTH: u32 = 100;
/// This keeps every size within 32 bits, and every walk over a type short.
const MAX_PARTS: u32 = 1 << 20;
/// The longest tuple for which Rust has `Debug` and `PartialEq`.
const MAX_TUPLE: usize = 12;
const MAX_FLAGS: usize = 32;

/// Each of these facts holds for a type if it holds for any part of that type.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// What cannot be bound, in words.
    pub unsupported: Option<&'static str>,
    pub heap: bool,
    pub float: bool,
    /// The type holds a handle of any kind.
    pub handle: bool,
    /// An `own` of a resource of the guest's.
    pub owns: bool,
    /// A `borrow` of a resource of the guest's, which needs a lifetime.
    pub borrows: bool,
    depth: u32,
    parts: u32,
}

pub struct AllFacts(HashMap<TypeId, Facts>);

impl AllFacts {
    /// `exported` has the resources that the guest implements.
    pub fn new(resolve: &Resolve, exported: &HashSet<TypeId>) -> Result<Self, String> {
        let mut all = Self(HashMap::new());
        // A type comes after those that it is made of.
        for (id, def) in resolve.types.iter() {
            let mut facts = parts(&def.kind).iter().fold(Facts::default(), |sum, part| {
                let part = all.of(part);
                Facts {
                    unsupported: sum.unsupported.or(part.unsupported),
                    heap: sum.heap | part.heap,
                    float: sum.float | part.float,
                    handle: sum.handle | part.handle,
                    owns: sum.owns | part.owns,
                    borrows: sum.borrows | part.borrows,
                    depth: sum.depth.max(part.depth),
                    parts: sum.parts.saturating_add(part.parts),
                }
            });
            match def.kind {
                TypeDefKind::List(_) => facts.heap = true,
                TypeDefKind::FixedLengthList(_, len) => {
                    facts.parts = facts.parts.saturating_mul(len);
                }
                TypeDefKind::Handle(handle @ (Handle::Own(to) | Handle::Borrow(to))) => {
                    let guests = exported.contains(&unalias(resolve, to));
                    let own = matches!(handle, Handle::Own(_));
                    (facts.handle, facts.owns, facts.borrows) =
                        (true, guests && own, guests && !own);
                }
                _ => {}
            }
            facts.unsupported = unsupported(&def.kind).or(facts.unsupported);
            facts.depth += 1;
            facts.parts = facts.parts.saturating_add(1);
            if facts.depth > MAX_DEPTH || facts.parts > MAX_PARTS {
                return Err(format!(
                    "{}: this type nests more than {MAX_DEPTH} deep or has more than {MAX_PARTS} \
                     parts; split it",
                    resolve.render_location(def.span)
                ));
            }
            all.0.insert(id, facts);
        }
        Ok(all)
    }

    pub fn of(&self, ty: &Type) -> Facts {
        let scalar = Facts { parts: 1, ..Facts::default() };
        match ty {
            Type::Id(id) => self.0.get(id).copied().unwrap_or(scalar),
            Type::String => Facts { heap: true, ..scalar },
            Type::F32 | Type::F64 => Facts { float: true, ..scalar },
            Type::ErrorContext => Facts { unsupported: Some("`error-context`"), ..scalar },
            _ => scalar,
        }
    }
}

/// The type that `id` is another name for, or itself.
pub fn unalias(resolve: &Resolve, mut id: TypeId) -> TypeId {
    while let TypeDefKind::Type(Type::Id(next)) = resolve.types[id].kind {
        id = next;
    }
    id
}

fn unsupported(kind: &TypeDefKind) -> Option<&'static str> {
    Some(match kind {
        TypeDefKind::Future(_) => "a `future` (return the value itself)",
        TypeDefKind::Stream(_) => "a `stream` (use a list, or a resource with a `read` method)",
        TypeDefKind::Map(..) => "a `map` (use a list of tuples)",
        TypeDefKind::FixedLengthList(..) => "a list of fixed length (use a plain list)",
        TypeDefKind::Tuple(tuple) if tuple.types.len() > MAX_TUPLE => {
            "a tuple of more than 12 values (use a record)"
        }
        TypeDefKind::Flags(flags) if !(1..=MAX_FLAGS).contains(&flags.flags.len()) => {
            "`flags` with no flag or with more than 32"
        }
        _ => return None,
    })
}

fn parts(kind: &TypeDefKind) -> Vec<Type> {
    match kind {
        TypeDefKind::Record(record) => record.fields.iter().map(|field| field.ty).collect(),
        TypeDefKind::Tuple(tuple) => tuple.types.clone(),
        TypeDefKind::Variant(variant) => variant.cases.iter().filter_map(|case| case.ty).collect(),
        TypeDefKind::Result(result) => result.ok.into_iter().chain(result.err).collect(),
        TypeDefKind::Option(ty)
        | TypeDefKind::List(ty)
        | TypeDefKind::FixedLengthList(ty, _)
        | TypeDefKind::Type(ty) => vec![*ty],
        _ => Vec::new(),
    }
}
