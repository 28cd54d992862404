//! Has every byte of code checked, and then what leads from function to function.
//!
//! All functions keep the same promises to their callers, whatever their types are. So each is checked
//! alone, and a call is safe if it goes to the start of any.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::descriptor::{self, Level};
use crate::image::{Image, Kind, Place, Relocation};
use crate::rule::{Result, Rule, require};
use crate::{contract, cpu, unwind};

/// What the check of one function needs to know.
pub struct Context<'a> {
    pub image: &'a Image<'a>,
    /// How many bytes of the state are the guest's own.
    pub own_state: i64,
}

/// What a function that is safe in itself needs of the rest.
#[derive(Default)]
pub struct Needs {
    /// The least level that has all its instructions.
    pub level: usize,
    /// These must be the starts of functions.
    pub callees: Vec<Place>,
    pub tables: BTreeSet<CallTable>,
}

/// The addresses of so many functions, and then a type of four bytes for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CallTable {
    pub start: Place,
    pub len: i64,
}

pub fn check(image: &Image<'_>) -> Result<()> {
    let descriptor = descriptor::check(image)?;
    let context = Context { image, own_state: (descriptor.cells * contract::CELL) as i64 };
    let functions = unwind::functions(image)?;
    let (mut functions, mut needs) = (functions.iter().peekable(), HashMap::new());
    for (index, section) in image.sections.iter().enumerate().filter(|it| it.1.kind == Kind::Code) {
        let (mut checked, end) = (Place { section: index, offset: 0 }, section.bytes.len() as i64);
        while let Some(function) = functions.next_if(|it| it.start.section == index) {
            let Place { offset, .. } = function.start;
            let fits = (checked.offset..end).contains(&offset)
                && (1..=end - offset).contains(&function.len);
            require(fits, Rule::Unwinding, "a function overlaps another, or the end of the code")?;
            cpu::check_padding(image, checked, offset - checked.offset)?;
            let named = |it: crate::Violation| {
                it.within(format_args!("in `{}`", image.name(function.start)))
            };
            needs.insert(function.start, cpu::check_function(&context, function).map_err(named)?);
            checked = function.start.plus(function.len);
        }
        cpu::check_padding(image, checked, end - checked.offset)?;
    }
    require(
        functions.next().is_none(),
        Rule::Unwinding,
        "a record is for something other than code",
    )?;
    let mut levels = descriptor.levels.iter().enumerate();
    levels.try_for_each(|(number, level)| check_reachable(image, &needs, number, level))
}

/// Follows all that can run at one level.
fn check_reachable(
    image: &Image<'_>,
    all: &HashMap<Place, Needs>,
    number: usize,
    level: &Level,
) -> Result<()> {
    let typed: HashSet<_> = level.functions.iter().copied().collect();
    let mut pending: Vec<_> =
        level.functions.iter().map(|it| it.0).chain(level.stubs.iter().copied()).collect();
    let (mut seen, mut seen_tables) = (HashSet::new(), HashSet::new());
    while let Some(place) = pending.pop() {
        let needs = all
            .get(&place)
            .ok_or_else(|| Rule::Control.broken("a call is not of a function's start"))?;
        if needs.level > number {
            return Err(Rule::Level.broken(format_args!("it reaches `{}`", image.name(place))));
        }
        if seen.insert(place) {
            pending.extend(&needs.callees);
            for table in needs.tables.iter().filter(|table| seen_tables.insert(**table)) {
                pending.extend(entries(image, *table, &typed)?);
            }
        }
    }
    Ok(())
}

/// The functions in a table. Each has its own type there, or -1, which no call asks for.
fn entries(
    image: &Image<'_>,
    table: CallTable,
    typed: &HashSet<(Place, u64)>,
) -> Result<Vec<Place>> {
    let short = || Rule::Tables.broken("a table of functions is too short");
    let types =
        image.constant(table.start.plus(table.len * 8), table.len as u64 * 4).ok_or_else(short)?;
    let entry = |(index, ty): (i64, &[u8; 4])| {
        let Some(Relocation::Address(code)) = image.relocation_at(table.start.plus(index * 8))
        else {
            return Err(short());
        };
        let ty = u32::from_le_bytes(*ty);
        let is_its_own = ty == u32::MAX || typed.contains(&(code, ty.into()));
        require(is_its_own, Rule::Types, "a table gives a function another type").map(|()| code)
    };
    (0..).zip(types.as_chunks().0).map(entry).collect()
}
