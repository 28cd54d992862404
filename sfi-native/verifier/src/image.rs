//! Reads the objects as a linker would, but gives no section an address. What is proved therefore holds
//! for any order and spacing of the sections.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};

use crate::cpu;
use crate::rule::{Result, Rule, malformed, require};

type Elf = FileHeader64<LE>;

/// The symbol of the descriptor and the name of the code's sections are these and the module's digest.
const DESCRIPTOR: &str = "wasmify_module_";
const CODE: &str = "wasmify_code_";

/// An offset from the start of a section. It may lie outside that section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub section: usize,
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Code,
    Constants,
    Unwind,
    /// It is not loaded.
    Other,
}

/// What the linker writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relocation {
    /// Eight bytes with the address of a place.
    Address(Place),
    /// Four bytes with the distance from them to a place.
    Distance(Place),
    /// Eight bytes with the address where all the code starts, or ends.
    CodeStart,
    CodeEnd,
}

pub struct Section<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
    pub alignment: u64,
    /// By rising offset. They lie inside the section, and do not overlap.
    pub relocations: Vec<(i64, Relocation)>,
}

pub struct Image<'a> {
    pub sections: Vec<Section<'a>>,
    pub descriptor: Place,
    symbols: HashMap<&'a str, Place>,
}

struct Object<'a> {
    data: &'a [u8],
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    /// The position of its first section among those of all objects.
    first: usize,
}

/// The module's digest, if this is the symbol of a descriptor.
fn digest_in(symbol: &str) -> Option<&str> {
    let is_digest = |it: &&str| it.len() == 16 && it.bytes().all(|it| it.is_ascii_hexdigit());
    symbol.strip_prefix(DESCRIPTOR).filter(is_digest)
}

impl Place {
    pub fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }
}

impl Relocation {
    fn size(self) -> i64 {
        if matches!(self, Self::Distance(_)) { 4 } else { 8 }
    }
}

impl<'a> Image<'a> {
    pub fn read(files: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let (mut objects, mut symbols, mut first) = (Vec::new(), HashMap::new(), 0);
        for data in files {
            let object = Object::read(data, first)?;
            object.define(&mut symbols)?;
            first += object.sections.len();
            objects.push(object);
        }
        let described = symbols.iter().find_map(|(name, at)| Some((digest_in(name)?, *at)));
        let (digest, descriptor) =
            described.ok_or(Rule::Symbols.broken("there is no descriptor"))?;
        for name in symbols.keys() {
            require(name.contains(digest), Rule::Symbols, format_args!("`{name}` is defined"))?;
        }
        let (mut image, code) =
            (Self { sections: Vec::new(), descriptor, symbols }, format!("{CODE}{digest}"));
        for object in &objects {
            for header in object.sections.iter() {
                image.sections.push(object.section(header, &code)?);
            }
            image.relocate(object, &code)?;
        }
        image.sections.iter_mut().try_for_each(Section::order_relocations)?;
        Ok(image)
    }

    fn relocate(&mut self, object: &Object<'a>, code: &str) -> Result<()> {
        for header in object.sections.iter() {
            let Some((entries, _)) = header.rela(LE, object.data).map_err(malformed)? else {
                continue;
            };
            let section = self.sections.get(object.first + header.sh_info(LE) as usize);
            let is_loaded = section.is_some_and(|it| it.kind != Kind::Other);
            let has_symbols = header.link(LE) == object.symbols.section();
            require(is_loaded && has_symbols, Rule::Objects, "a table of relocations is stray")?;
            for entry in entries {
                let relocation = self.relocation(object, entry, code)?;
                let section = &mut self.sections[object.first + header.sh_info(LE) as usize];
                section.relocations.push((entry.r_offset(LE).cast_signed(), relocation));
            }
        }
        Ok(())
    }

    fn relocation(
        &self,
        object: &Object<'a>,
        entry: &elf::Rela64<LE>,
        code: &str,
    ) -> Result<Relocation> {
        let index = object::SymbolIndex(entry.r_sym(LE, false) as usize);
        let symbol = object.symbols.symbol(index).map_err(malformed)?;
        let (name, kind, addend) =
            (object.name(symbol)?, entry.r_type(LE, false), entry.r_addend(LE));
        let place = match symbol.is_undefined(LE) {
            true => self.symbols.get(name).copied().filter(|_| symbol.st_bind() == elf::STB_GLOBAL),
            false => Some(object.place(symbol)?),
        };
        match (place, name.strip_suffix(code)) {
            (Some(place), _) if kind == cpu::ADDRESS => Ok(Relocation::Address(place.plus(addend))),
            (Some(place), _) if cpu::DISTANCES.contains(&kind) => {
                Ok(Relocation::Distance(place.plus(addend)))
            }
            (Some(_), _) => {
                Err(Rule::Relocations.broken(format_args!("one is of the type {kind}")))
            }
            (None, Some("__start_")) if kind == cpu::ADDRESS && addend == 0 => {
                Ok(Relocation::CodeStart)
            }
            (None, Some("__stop_")) if kind == cpu::ADDRESS && addend == 0 => {
                Ok(Relocation::CodeEnd)
            }
            (None, _) => Err(Rule::Symbols.broken(format_args!("`{name}` is used"))),
        }
    }

    /// Constant bytes, if they lie in one section and the linker leaves them as they are.
    pub fn constant(&self, at: Place, len: u64) -> Option<&'a [u8]> {
        let section = self.sections.get(at.section).filter(|it| it.kind == Kind::Constants)?;
        let bytes =
            section.bytes.get(usize::try_from(at.offset).ok()?..)?.get(..len.try_into().ok()?)?;
        section.relocations_in(at.offset, at.offset + len as i64).is_empty().then_some(bytes)
    }

    /// The relocation that starts at a place among the constants.
    pub fn relocation_at(&self, at: Place) -> Option<Relocation> {
        let section = self.sections.get(at.section).filter(|it| it.kind == Kind::Constants)?;
        let found = section.relocations.binary_search_by_key(&at.offset, |it| it.0).ok()?;
        Some(section.relocations[found].1)
    }

    /// For messages.
    pub fn name(&self, place: Place) -> &str {
        let named = self.symbols.iter().filter(|(_, at)| **at == place);
        named.map(|(name, _)| *name).min().unwrap_or("a function")
    }
}

impl Section<'_> {
    /// The relocations that change any of these bytes.
    pub fn relocations_in(&self, start: i64, end: i64) -> &[(i64, Relocation)] {
        let rest = &self.relocations
            [self.relocations.partition_point(|(at, it)| at + it.size() <= start)..];
        &rest[..rest.partition_point(|(at, _)| *at < end)]
    }

    fn order_relocations(&mut self) -> Result<()> {
        self.relocations.sort_by_key(|it| it.0);
        let mut free = 0;
        for (at, relocation) in &self.relocations {
            let fits = (free..=self.bytes.len() as i64 - relocation.size()).contains(at);
            require(fits, Rule::Relocations, "one overlaps another, or the end of its section")?;
            free = at + relocation.size();
        }
        Ok(())
    }
}

impl<'a> Object<'a> {
    fn read(data: &'a [u8], first: usize) -> Result<Self> {
        let header = Elf::parse(data).map_err(malformed)?;
        let is_ours = header.is_little_endian() && header.e_machine(LE) == cpu::MACHINE;
        require(
            is_ours && header.e_type(LE) == elf::ET_REL,
            Rule::Objects,
            "a file is of another kind",
        )?;
        let sections = header.sections(LE, data).map_err(malformed)?;
        let tables = sections.iter().filter(|it| it.sh_type(LE) == elf::SHT_SYMTAB);
        require(tables.count() == 1, Rule::Objects, "an object has not one table of symbols")?;
        let symbols = sections.symbols(LE, data, elf::SHT_SYMTAB).map_err(malformed)?;
        Ok(Self { data, sections, symbols, first })
    }

    fn name(&self, symbol: &Sym64<LE>) -> Result<&'a str> {
        let name = self.symbols.symbol_name(LE, symbol).map_err(malformed)?;
        std::str::from_utf8(name).map_err(|error| Rule::Symbols.broken(error))
    }

    /// Where a symbol is, unless the linker or the loader would choose that.
    fn place(&self, symbol: &Sym64<LE>) -> Result<Place> {
        let (section, kind) = (usize::from(symbol.st_shndx(LE)), symbol.st_type());
        let is_plain = matches!(symbol.st_bind(), elf::STB_LOCAL | elf::STB_GLOBAL)
            && matches!(kind, elf::STT_NOTYPE | elf::STT_OBJECT | elf::STT_FUNC | elf::STT_SECTION)
            && section < self.sections.len().min(elf::SHN_LORESERVE.into());
        require(
            is_plain,
            Rule::Symbols,
            format_args!("`{}` has no fixed place", self.name(symbol)?),
        )?;
        Ok(Place { section: self.first + section, offset: symbol.st_value(LE).cast_signed() })
    }

    fn define(&self, all: &mut HashMap<&'a str, Place>) -> Result<()> {
        for symbol in self.symbols.iter().filter(|it| !it.is_local() && !it.is_undefined(LE)) {
            let (name, is_new) =
                (self.name(symbol)?, all.insert(self.name(symbol)?, self.place(symbol)?).is_none());
            // Another library could take the place of one that is not hidden.
            let is_own = symbol.st_visibility() == elf::STV_HIDDEN || digest_in(name).is_some();
            require(
                is_new && is_own,
                Rule::Symbols,
                format_args!("`{name}` may have another definition"),
            )?;
        }
        Ok(())
    }

    /// A linker goes by a section's name, type and flags, so all three must be known.
    fn section(&self, header: &SectionHeader64<LE>, code: &str) -> Result<Section<'a>> {
        const READ: u64 = elf::SHF_ALLOC as u64;
        const WRITE: u64 = READ | elf::SHF_WRITE as u64;
        const RUN: u64 = READ | elf::SHF_EXECINSTR as u64;
        const LINK: u64 = elf::SHF_INFO_LINK as u64;
        let name =
            String::from_utf8_lossy(self.sections.section_name(LE, header).map_err(malformed)?);
        let bytes = header.data(LE, self.data).map_err(malformed)?;
        let kind = match (&*name, header.sh_type(LE), header.sh_flags(LE)) {
            (name, elf::SHT_PROGBITS, RUN) if name == code => Kind::Code,
            // The loader writes to the second, and then takes that right away.
            (".rodata", elf::SHT_PROGBITS, READ) | (".data.rel.ro", elf::SHT_PROGBITS, WRITE) => {
                Kind::Constants
            }
            (".eh_frame", cpu::UNWIND_SECTION, READ) => Kind::Unwind,
            (".text", elf::SHT_PROGBITS, RUN) | (".note.GNU-stack", elf::SHT_PROGBITS, 0)
                if bytes.is_empty() =>
            {
                Kind::Other
            }
            (_, elf::SHT_NULL | elf::SHT_SYMTAB | elf::SHT_STRTAB, 0)
            | (_, elf::SHT_RELA, LINK) => Kind::Other,
            _ => return Err(Rule::Objects.broken(format_args!("there is a section `{name}`"))),
        };
        Ok(Section { kind, bytes, alignment: header.sh_addralign(LE), relocations: Vec::new() })
    }
}
