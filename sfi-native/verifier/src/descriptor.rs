//! Checks the data that describes the module to the runtime, which reads it as a Rust struct.
//!
//! Every list must lie among the constants, every enum have a valid value, and every size be in range.
//! Indices that the runtime checks itself, such as an export's, are left alone.

use crate::contract::{LAST_TYPE, LEVELS, MAX_ORIGIN, PAGE, VECTOR_TYPE, VERSION};
use crate::image::{Image, Place, Relocation};
use crate::rule::{Result, Rule, require};

const WORD: u64 = 8;
/// Far more cells than any module has, and few enough for every offset to fit an instruction.
const MAX_CELLS: u64 = 1 << 26;

pub struct Descriptor {
    pub cells: u64,
    pub levels: Vec<Level>,
}

/// What the runtime may run at one level.
pub struct Level {
    /// The code and the type of each function.
    pub functions: Vec<(Place, u64)>,
    /// The code between host and guest.
    pub stubs: Vec<Place>,
}

/// Reads one field after another.
struct Fields<'a> {
    image: &'a Image<'a>,
    at: Place,
}

pub fn check(image: &Image<'_>) -> Result<Descriptor> {
    let module = &mut Fields::new(image, image.descriptor, WORD)?;
    valid(module.number()? == VERSION, "it is from another version of wasmify")?;
    let origin = module.number()?;
    let text = [module.relocation(), module.relocation()];
    valid(
        text == [Some(Relocation::CodeStart), Some(Relocation::CodeEnd)],
        "it has other bounds than the code",
    )?;
    let [first, most, cells, words, _start] = module.numbers()?;
    let fits = origin <= MAX_ORIGIN && first <= most && most <= (1 << 32) - origin;
    valid(fits && first % PAGE == 0, "the memory has a wrong size")?;
    valid(cells <= MAX_CELLS && words >= 2 && words % 2 == 0, "the state has a wrong size")?;

    let types = module.list(|ty| {
        let most = ty.words_of_types()?.max(ty.words_of_types()?);
        valid(most <= words, "a type has more words than the state")
    })?;
    let ty = |fields: &mut Fields<'_>| fields.number_below(types.len() as u64);
    let value_type = |fields: &mut Fields<'_>| fields.number_below(u64::from(LAST_TYPE) + 1);
    module.list(|import| import.bytes(1).and_then(|_| import.bytes(1)).and_then(|_| ty(import)))?;
    module.list(|export| export.bytes(1).and_then(|_| export.numbers::<2>()))?;
    module.list(|table| table.numbers::<2>().and_then(|_| value_type(table)))?;
    let globals = module.list(|global| global.numbers::<2>().and_then(|_| value_type(global)))?;
    valid(words / 2 + globals.len() as u64 <= cells, "the globals do not fit the state")?;
    module.list(|elements| elements.bytes(4).and_then(|_| elements.numbers::<2>()))?;
    module.list(|data| data.bytes(1).and_then(|_| data.numbers::<2>()))?;
    let _names = module.bytes(1)?;

    let level = |_| {
        let mut stubs = Vec::new();
        let functions = module.list(|function| {
            let record = (function.address()?, ty(function)?);
            stubs.extend(function.address_or_null()?);
            Ok(record)
        })?;
        let exits = module.list(Fields::address_or_null)?;
        valid(exits.len() == types.len(), "the exits are not those of the types")?;
        stubs.extend(exits.into_iter().flatten());
        Ok(Level { functions, stubs })
    };
    Ok(Descriptor { cells, levels: (0..LEVELS).map(level).collect::<Result<_>>()? })
}

fn valid(holds: bool, otherwise: &str) -> Result<()> {
    require(holds, Rule::Descriptor, otherwise)
}

impl<'a> Fields<'a> {
    fn new(image: &'a Image<'a>, at: Place, alignment: u64) -> Result<Self> {
        let is_aligned = at.offset % alignment as i64 == 0
            && image.sections[at.section].alignment.max(1).is_multiple_of(alignment);
        valid(
            is_aligned && image.constant(at, 0).is_some(),
            "a list is not aligned, or not constant",
        )?;
        Ok(Self { image, at })
    }

    fn next(&mut self) -> Place {
        let at = self.at;
        self.at = at.plus(WORD as i64);
        at
    }

    fn number(&mut self) -> Result<u64> {
        let bytes = self.image.constant(self.next(), WORD).and_then(|bytes| bytes.first_chunk());
        bytes
            .map(|it| u64::from_le_bytes(*it))
            .ok_or_else(|| Rule::Descriptor.broken("a number is missing"))
    }

    fn numbers<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut numbers = [0; N];
        numbers.iter_mut().try_for_each(|it| self.number().map(|number| *it = number))?;
        Ok(numbers)
    }

    fn number_below(&mut self, end: u64) -> Result<u64> {
        let number = self.number()?;
        valid(number < end, "a number is out of range").map(|()| number)
    }

    fn relocation(&mut self) -> Option<Relocation> {
        self.image.relocation_at(self.next())
    }

    fn address(&mut self) -> Result<Place> {
        match self.relocation() {
            Some(Relocation::Address(place)) => Ok(place),
            _ => Err(Rule::Descriptor.broken("an address is missing")),
        }
    }

    fn address_or_null(&mut self) -> Result<Option<Place>> {
        match self.image.relocation_at(self.at) {
            Some(_) => self.address().map(Some),
            None => self.number_below(1).map(|_| None),
        }
    }

    /// A list of structs. `item` reads all the fields of one.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Self::new(self.image, self.address()?, WORD)?;
        (0..self.number()?).map(|_| item(&mut items)).collect()
    }

    /// A list of numbers of this size.
    fn bytes(&mut self, size: u64) -> Result<&'a [u8]> {
        let (items, len) = (Self::new(self.image, self.address()?, size)?, self.number()?);
        let bytes = self.image.constant(items.at, len.saturating_mul(size));
        bytes.ok_or_else(|| Rule::Descriptor.broken("a list passes the end of the constants"))
    }

    /// How many words the values take that a list has the types of.
    fn words_of_types(&mut self) -> Result<u64> {
        let types = self.bytes(1)?;
        valid(types.iter().all(|ty| *ty <= LAST_TYPE), "a type is unknown")?;
        Ok(types.iter().map(|ty| 1 + u64::from(*ty == VECTOR_TYPE)).sum())
    }
}
