//! Checks the expressions of a family, whose operands the host must know without asking the guest.

use std::cell::RefCell;

use wasmify_runtime::__private::drop_in::Operator;
use wasmify_runtime::__private::drop_in::family::MAX_FACTS;

use super::{Formula, Operand, Site};
use crate::contract::checker::{Checked, field_index};
use crate::contract::expression::{self, Expr, Sort};
use crate::contract::shims::site::position;
use crate::contract::shims::{Number, ShimChecker, intern};
use crate::interface::{Interface, Scalar, Type};
use crate::recipe::{Annotation, Expression, Role, Term};

impl expression::Operand for Operand {
    const CAN_DIVIDE: bool = true;

    fn has_sort(&self, _: &Interface, sort: Sort) -> bool {
        sort == Sort::Integer
            || matches!(
                self,
                Self::Pointer(_) | Self::Given(..) | Self::Answered(..) | Self::Own(..)
            )
    }
}

/// What the names in an expression stand for.
#[derive(Clone, Copy)]
pub(super) struct Names<'s> {
    pub site: Site<'s>,
    /// The guest has answered, so that `return` and what it has written can be named.
    pub is_after: bool,
    /// The struct whose fields can be named, and the annotation that it is used with.
    pub own: Option<(&'s Type, &'s Annotation)>,
    /// `it`, `index` and `before` can be named.
    pub is_for_element: bool,
}

impl<'s> Site<'s> {
    pub(super) fn before(self) -> Names<'s> {
        Names { site: self, is_after: false, own: None, is_for_element: false }
    }

    pub(super) fn after(self) -> Names<'s> {
        Names { is_after: true, ..self.before() }
    }
}

impl ShimChecker<'_> {
    pub(super) fn family_formula(
        &mut self,
        key: &str,
        it: &Expression,
        names: Names,
    ) -> Checked<Formula> {
        let facts = RefCell::new(std::mem::take(&mut self.contract.family.facts));
        let checked = self.family_term(&it.term, names, &facts);
        self.contract.family.facts = facts.into_inner();
        checked.map_err(|why| format!("in `{key}`, {why}"))
    }

    pub(super) fn optional_formula(
        &mut self,
        key: &str,
        it: Option<&Expression>,
        names: Names,
    ) -> Checked<Option<Formula>> {
        it.map(|it| self.family_formula(key, it, names)).transpose()
    }

    /// The offset and the type of a field, which may lie in a struct inside this one.
    pub(super) fn field_at<'t>(&'t self, mut ty: &'t Type, path: &str) -> Checked<(u32, &'t Type)> {
        let mut at = 0;
        for name in path.split('.') {
            let (owner, def) = self.structure(ty)?;
            let index = field_index(owner, def, name)?;
            at += self
                .interface
                .struct_layout(def)
                .ok_or_else(|| format!("`{owner}` has no size"))?
                .offsets[index];
            ty = &def.fields[index].ty;
        }
        Ok((at, ty))
    }

    fn family_term(
        &self,
        term: &Term,
        names: Names,
        facts: &RefCell<Vec<String>>,
    ) -> Checked<Formula> {
        let inner = |term: &Term, names: Names| self.family_term(term, names, facts);
        let told = |name: &str| {
            fact(&mut facts.borrow_mut(), name).map(|it| Expr::Operand(Operand::Told(it)))
        };
        self.arithmetic(term, &|term| match term {
            Term::Call(name, args) => match (&**name, &args[..]) {
                ("old", [value]) => inner(value, Names { is_after: false, ..names }),
                ("has", [flags, bit]) => {
                    let bit = inner(bit, names)?.constant().filter(|it| it.count_ones() == 1);
                    let bit = bit.ok_or("the second argument of `has` must be one constant bit")?;
                    Ok(Expr::Operand(Operand::Has(Box::new(inner(flags, names)?), bit)))
                }
                ("splits", [Term::Name(input), offset]) => {
                    Ok(Expr::Operand(Operand::Splits(names.site.param(input)?, Box::new(inner(offset, names)?))))
                }
                (_, [_]) if self.recipe.functions.get(name).is_some_and(|it| it.stable == Some(true)) => told(name),
                _ => Err(format!(
                    "the guest would have a say through `{name}`; accepted are `has`, `old`, `splits`, `sizeof` and a \
                     function that is `stable`"
                )),
            },
            Term::Name(name) if names.is_for_element && ["it", "index", "before"].contains(&&**name) => {
                Ok(Expr::Operand(Operand::Element(name.clone())))
            }
            _ => {
                let (first, path) = dotted(term)?;
                let slots = &names.site.slots[..names.site.slots.len().saturating_sub(usize::from(!names.is_after))];
                let own = names.own.filter(|(ty, _)| self.field_at(ty, first).is_ok());
                match (own, position(slots, first)) {
                    (Some((ty, note)), _) => self.own_field(ty, note, &[first].into_iter().chain(path).collect::<Vec<_>>().join(".")),
                    (_, Ok(slot)) => self.slot_field(slot, &path.join("."), names),
                    _ if self.is_told(first) => told(first),
                    _ if self.interface.statics.iter().any(|it| it.name == first) => Ok(Expr::Operand(Operand::Variable(first.to_owned()))),
                    _ => self.named_constant(first, slots.iter().map(|it| it.0)),
                }
            }
        })
    }

    fn is_told(&self, name: &str) -> bool {
        let mut entries =
            self.recipe.functions.values().flat_map(|it| it.cases.iter().flatten().chain([it]));
        entries.any(|it| it.tells.contains_key(name))
    }

    /// A place is its offset in its array.
    fn own_field(&self, ty: &Type, note: &Annotation, path: &str) -> Checked<Formula> {
        let read = |path| {
            self.field_at(ty, path)
                .and_then(|(at, ty)| Ok(Expr::Operand(Operand::Own(at, self.integer(ty)?))))
        };
        match self.field_note(ty, note, path) {
            Some(Annotation { is: Some(Role::Place), within: Some(start), .. }) => {
                Ok(difference(read(path)?, read(start)?))
            }
            _ => read(path),
        }
    }

    fn slot_field(&self, slot: usize, path: &str, names: Names) -> Checked<Formula> {
        let (interface, (name, ty), note) =
            (self.interface, names.site.slots[slot], &names.site.notes[slot]);
        let to = interface.through_pointer(ty);
        let is_written = name == "return"
            || matches!(note.is, Some(Role::Out | Role::InOut | Role::Init))
            || self.state_of(ty).is_some();
        let read = |at, ty| {
            Ok(if names.is_after && is_written { Operand::Answered } else { Operand::Given }(
                slot,
                at,
                self.integer(ty)?,
            ))
        };
        let is_cell = matches!(note.is, Some(Role::In | Role::Out | Role::InOut | Role::Input))
            && interface.is_integer(to);
        let operand: Checked<_> = match (note.is, &note.within) {
            _ if !path.is_empty() => {
                if interface.pointer(ty).is_some()
                    && (name == "return"
                        || self.member(ty).is_some() && self.state_of(ty).is_none())
                {
                    return Err(format!("the fields of `{name}` are the guest's"));
                }
                self.field_at(to, path).and_then(|(at, ty)| read(at, ty))
            }
            (Some(Role::Place), Some(start)) if name != "return" => {
                let [place, start] =
                    [slot, names.site.param(start)?].map(|it| Expr::Operand(Operand::Pointer(it)));
                return Ok(difference(place, start));
            }
            _ if !interface.is_pointer(ty) => {
                let lowest = note.status.as_ref().and_then(|it| self.status(it).ok()?.lowest);
                self.integer(ty).map(|it| Operand::Number(slot, Number { lowest, ..it }))
            }
            _ if is_cell && name != "return" => read(0, to),
            _ => Ok(Operand::Pointer(slot)),
        };
        operand.map(Expr::Operand)
    }

    /// How a value is read in an expression. An array is its first element, and a pointer its bits.
    fn integer(&self, ty: &Type) -> Checked<Number> {
        let scalar = match (self.interface.resolve(ty), self.interface.scalar(ty)) {
            (Type::Array(element, 1..), _) => return self.integer(element),
            (Type::Pointer(_) | Type::Function(_), _) => Scalar::Size,
            (_, Some(scalar)) if self.interface.is_integer(ty) => scalar,
            _ => return Err("only integers can be computed with".to_owned()),
        };
        Ok(Number { scalar, valid: Vec::new(), lowest: None, fault: None, fixed: false })
    }
}

impl Formula {
    /// Calls `visit` with each operand.
    pub(super) fn operands(&self, visit: &mut impl FnMut(&Operand)) {
        match self {
            Expr::Operand(operand) => {
                visit(operand);
                if let Operand::Has(inner, _) | Operand::Splits(_, inner) = operand {
                    inner.operands(visit);
                }
            }
            Expr::Binary(left, _, right) => [left, right].iter().for_each(|it| it.operands(visit)),
            Expr::Number(_) | Expr::Null => {}
        }
    }

    /// The same for a struct that lies at this offset in another.
    pub(super) fn moved(self, by: u32) -> Self {
        match self {
            Expr::Operand(Operand::Own(at, number)) => Expr::Operand(Operand::Own(at + by, number)),
            Expr::Operand(Operand::Has(flags, bit)) => {
                Expr::Operand(Operand::Has(Box::new(flags.moved(by)), bit))
            }
            Expr::Operand(Operand::Splits(slot, at)) => {
                Expr::Operand(Operand::Splits(slot, Box::new(at.moved(by))))
            }
            Expr::Binary(left, operator, right) => {
                Expr::Binary(Box::new(left.moved(by)), operator, Box::new(right.moved(by)))
            }
            other => other,
        }
    }

    /// The value if the number in this slot is `value`, and nothing else is known.
    pub(super) fn with(&self, slot: usize, value: i128) -> Option<i128> {
        match self {
            Expr::Operand(Operand::Number(at, _) | Operand::Pointer(at)) if *at == slot => {
                Some(value)
            }
            Expr::Binary(left, operator, right) => {
                operator.apply(left.with(slot, value)?, right.with(slot, value)?)
            }
            other => other.constant(),
        }
    }
}

/// The number of the fact with this name.
pub(super) fn fact(facts: &mut Vec<String>, name: &str) -> Checked<usize> {
    let number = Some(intern(facts, name.to_owned())).filter(|it| *it < MAX_FACTS);
    number.ok_or_else(|| {
        format!(
            "a recipe has at most {MAX_FACTS} functions that are `stable` and names under `tells`"
        )
    })
}

/// A name, and the fields after it.
pub(super) fn dotted(term: &Term) -> Checked<(&str, Vec<&str>)> {
    match term {
        Term::Name(name) => Ok((name, Vec::new())),
        Term::Field(base, field) => {
            dotted(base).map(|(first, path)| (first, [path, vec![field]].concat()))
        }
        _ => Err("a shim can read only a parameter or its fields".to_owned()),
    }
}

fn difference(left: Formula, right: Formula) -> Formula {
    Expr::Binary(Box::new(left), Operator::Subtract, Box::new(right))
}
