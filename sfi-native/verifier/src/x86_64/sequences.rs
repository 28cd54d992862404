//! The fixed sequences: the stack check, and the choice of an address from a table.
//!
//! A choice has no branch, so its index is in range on mispredicted paths too. It starts with
//!
//! ```text
//! mov    entry32, LAST
//! cmp    index32, entry32
//! cmovb  entry32, index32        entry <= LAST, and its upper half is 0
//! lea    table, [rip + TABLE]
//! ```
//!
//! For a jump, the table has the distances from its start to places in the function:
//!
//! ```text
//! movsxd entry, [table + entry * 4]
//! add    entry, table
//! ```
//!
//! For a call, it is a [`CallTable`]:
//!
//! ```text
//! cmp    dword [table + entry * 4 + (LAST + 1) * 8], TYPE
//! mov    entry, [table + entry * 8]
//! lea    table, [rip + OTHER_FUNCTION]
//! cmovne entry, table
//! ```

use iced_x86::{Code, OpKind, Register};

use super::decode::Decoded;
use super::operands::{Registers, is_pointer};
use super::steps::{Choice, Effect, Step, Target, field};
use crate::contract::STACK_LIMIT;
use crate::image::{Image, Place, Relocation};
use crate::program::{CallTable, Needs};
use crate::rule::{Result, Rule, require};

/// `cmp rsp, [rbp + STACK_LIMIT]` and `jb`, if the code starts with them.
pub fn stack_check(code: &[Decoded]) -> Option<Step<'_>> {
    let [compare, branch, ..] = code else { return None };
    let is_check = compare.code() == Code::Cmp_r64_rm64
        && (compare.op0_register(), field(compare)) == (Register::RSP, Some(STACK_LIMIT))
        && matches!(branch.code(), Code::Jb_rel8_64 | Code::Jb_rel32_64);
    let effect = Effect::Jump { to: Target::Place(branch.target?), is_conditional: true };
    is_check.then_some(Step { code: &code[..2], effect, changes: Registers::default() })
}

/// The choice that the code starts with, if any.
pub fn choice<'a>(
    image: &Image<'_>,
    code: &'a [Decoded],
    needs: &mut Needs,
) -> Result<Option<Step<'a>>> {
    let [last, compare, clamp, address, rest @ ..] = code else { return Ok(None) };
    let (Code::Mov_r32_imm32, Some((table, start))) = (last.code(), address_taken(address)) else {
        return Ok(None);
    };
    let (entry, index, len) =
        (last.op0_register(), compare.op0_register(), i64::from(last.immediate32()) + 1);
    let is_clamped = has_registers(compare, Code::Cmp_rm32_r32, [index, entry])
        && has_registers(clamp, Code::Cmovb_r32_rm32, [entry, index]);
    let entry = entry.full_register();
    require(is_clamped && entry != table, Rule::Tables, "the sequence has no clamp")?;
    require(
        ![entry, index, table].into_iter().any(is_pointer),
        Rule::Pointers,
        "the sequence uses rsp or rbp",
    )?;
    let is_at = |it: &Decoded, scale, offset: i64| {
        (it.segment_prefix(), it.memory_base(), it.memory_index()) == (Register::None, table, entry)
            && (it.memory_index_scale(), it.memory_displacement64().cast_signed())
                == (scale, offset)
    };
    let loads = |it: &Decoded, code, scale| {
        it.code() == code && it.op0_register() == entry && is_at(it, scale, 0)
    };

    let (choice, count) = match rest {
        [load, add, ..] if loads(load, Code::Movsxd_r64_rm32, 4) => {
            require(
                has_registers(add, Code::Add_rm64_r64, [entry, table]),
                Rule::Tables,
                "the distance is not added",
            )?;
            (Choice::Places(jump_table(image, start, len)?), 6)
        }
        [compare, load, address, choose, ..]
            if matches!(compare.code(), Code::Cmp_rm32_imm8 | Code::Cmp_rm32_imm32)
                && is_at(compare, 4, len * 8)
                && compare.immediate(1) as u32 != u32::MAX
                && loads(load, Code::Mov_r64_rm64, 8)
                && address_taken(address).is_some_and(|other| other.0 == table)
                && has_registers(choose, Code::Cmovne_r64_rm64, [entry, table]) =>
        {
            needs.callees.extend(address.target);
            needs.tables.insert(CallTable { start, len });
            (Choice::Function, 8)
        }
        _ => return Err(Rule::Types.broken("the sequence does not choose by the entry's type")),
    };
    let changes = Registers::of(entry).and(Registers::of(table));
    Ok(Some(Step { code: &code[..count], effect: Effect::Choose(entry, choice), changes }))
}

fn address_taken(it: &Decoded) -> Option<(Register, Place)> {
    Some((it.op0_register(), it.target?)).filter(|_| it.code() == Code::Lea_r64_m)
}

fn has_registers(it: &Decoded, code: Code, registers: [Register; 2]) -> bool {
    it.code() == code
        && [it.op0_kind(), it.op1_kind()] == [OpKind::Register; 2]
        && [it.op0_register(), it.op1_register()] == registers
}

fn jump_table(image: &Image<'_>, start: Place, len: i64) -> Result<Vec<Place>> {
    // The linker counts from the entry, and the code from the table's start.
    let entry = |index: i64| match image.relocation_at(start.plus(index * 4)) {
        Some(Relocation::Distance(place)) => Ok(place.plus(-index * 4)),
        _ => Err(Rule::Tables.broken("a table of jumps is too short")),
    };
    (0..len).map(entry).collect()
}
