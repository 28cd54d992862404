//! Reads the unwind tables, which also say where each function is.
//!
//! After a trap the system's unwinder walks the guest's frames, and so may a profiler at any instruction.
//! A wrong table would have it follow the guest's data. A table may therefore only say how far the
//! stack pointer is below the *canonical frame address* (CFA), which the check of each function
//! compares, and that registers are saved right below the return address.

use gimli::{
    BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, EndianSlice, LittleEndian,
    UnwindSection,
};

use crate::cpu;
use crate::image::{Image, Kind, Place, Relocation, Section};
use crate::rule::{Result, Rule, Violation, require};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// A record starts with its length and its link, and then has the distance to its function.
const START_FIELD: usize = 8;

pub struct Function {
    pub start: Place,
    pub len: i64,
    /// From which offset in the function on the CFA lies how far above the stack pointer.
    rows: Vec<(i64, u64)>,
}

impl Function {
    /// How far the CFA lies above the stack pointer, if that is the same for all these bytes.
    pub fn cfa(&self, start: i64, end: i64) -> Option<u64> {
        let (before, after) = self.rows.split_at(self.rows.partition_point(|row| row.0 <= start));
        Some(before.last()?.1).filter(|_| after.first().is_none_or(|row| row.0 >= end))
    }
}

/// All functions, in the order of their places.
pub fn functions(image: &Image<'_>) -> Result<Vec<Function>> {
    let (mut functions, bases) = (Vec::new(), BaseAddresses::default().set_eh_frame(0));
    for section in image.sections.iter().filter(|it| it.kind == Kind::Unwind) {
        let (tables, before) = (EhFrame::new(section.bytes, LittleEndian), functions.len());
        let (mut entries, mut read) = (tables.entries(&bases), 0);
        while let Some(entry) = entries.next().map_err(wrong)? {
            read += size_of::<u32>()
                + match entry {
                    CieOrFde::Cie(common) => common.entry_len(),
                    CieOrFde::Fde(record) => {
                        let record = record.parse(EhFrame::cie_from_offset).map_err(wrong)?;
                        functions.push(function(section, &tables, &bases, &record)?);
                        record.entry_len()
                    }
                };
        }
        let is_whole =
            read == section.bytes.len() && section.relocations.len() == functions.len() - before;
        require(is_whole, Rule::Unwinding, "the tables hold more than their records")?;
    }
    functions.sort_by_key(|function| function.start);
    Ok(functions)
}

fn function(
    section: &Section<'_>,
    tables: &EhFrame<Bytes<'_>>,
    bases: &BaseAddresses,
    record: &gimli::FrameDescriptionEntry<Bytes<'_>>,
) -> Result<Function> {
    let common = record.cie();
    let is_plain = common.fde_address_encoding()
        == Some(gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4)
        && (common.personality(), common.has_lsda(), common.is_signal_trampoline())
            == (None, false, false)
        && (common.code_alignment_factor(), common.data_alignment_factor()) == (1, -8)
        && common.return_address_register() == cpu::RETURN_ADDRESS;
    require(is_plain, Rule::Unwinding, "a table names code to run, or is of another form")?;
    let field = (record.offset() + START_FIELD) as i64;
    let start = match section.relocations_in(field, field + 4) {
        [(at, Relocation::Distance(start))] if *at == field => *start,
        _ => return Err(Rule::Unwinding.broken("a record names no function")),
    };

    let (mut rows, mut at, mut has_return_address) = (Vec::new(), 0i64, false);
    for mut instructions in [common.instructions(tables, bases), record.instructions(tables, bases)]
    {
        while let Some(instruction) = instructions.next().map_err(wrong)? {
            use CallFrameInstruction::*;
            match instruction {
                AdvanceLoc { delta } => at = at.saturating_add(delta.into()),
                DefCfa { register: cpu::STACK_POINTER, offset } => rows.push((at, offset)),
                DefCfaOffset { offset } if !rows.is_empty() => rows.push((at, offset)),
                Offset { register: cpu::RETURN_ADDRESS, factored_offset: 1 } if at == 0 => {
                    has_return_address = true
                }
                Offset { register, factored_offset: 2..=6 } | Restore { register }
                    if cpu::SAVED.contains(&register) => {}
                Nop => {}
                other => return Err(Rule::Unwinding.broken(format_args!("a table has {other:?}"))),
            }
        }
    }
    require(has_return_address, Rule::Unwinding, "a table has no return address")?;
    Ok(Function { start, len: record.len().cast_signed(), rows })
}

fn wrong(error: gimli::Error) -> Violation {
    Rule::Unwinding.broken(error)
}
