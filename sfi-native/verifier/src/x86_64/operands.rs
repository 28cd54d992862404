//! Checks the memory and the registers that an ordinary instruction uses, those that it does not name
//! included.

use std::ops::Range;

use iced_x86::{CodeSize, InstructionInfo, Mnemonic, OpAccess, OpKind, Register, UsedMemory};

use super::decode::Decoded;
use crate::contract::{MEMORY_LEN, STACK_LIMIT};
use crate::program::Context;
use crate::rule::{Result, Rule, require};

/// The widest access, which is far less than the guard beyond 4 GiB.
const WIDEST: usize = 32;

/// A set of the general registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers(u16);

impl Registers {
    /// The register that this one is a part of, if that is a general one.
    pub fn of(register: Register) -> Self {
        Self(if register.is_gpr() { 1 << register.full_register().number() } else { 0 })
    }

    pub fn and(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub fn has(self, register: Register) -> bool {
        self.0 & Self::of(register).0 != 0
    }
}

/// Whether it is a part of a register with an address of the host's.
pub fn is_pointer(register: Register) -> bool {
    matches!(register.full_register(), Register::RSP | Register::RBP | Register::RIP)
}

fn writes(access: OpAccess) -> bool {
    !matches!(access, OpAccess::Read | OpAccess::CondRead)
}

/// Gives the registers that an instruction may change.
pub fn check_registers(it: &Decoded, info: &InstructionInfo) -> Result<Registers> {
    let named = (0..it.op_count()).filter(|at| it.op_kind(*at) == OpKind::Register);
    let is_value = named.map(|at| it.op_register(at)).any(is_pointer);
    // The address of a plain access is never seen, and `check_memory` decides on its base.
    let is_seen = it.mnemonic() == Mnemonic::Lea || it.segment_prefix() == Register::GS;
    let is_computed = is_pointer(it.memory_index())
        || is_seen && (is_pointer(it.memory_base()) || it.is_ip_rel_memory_operand());
    let changed = info.used_registers().iter().filter(|used| writes(used.access()));
    let changed =
        changed.fold(Registers::default(), |all, used| all.and(Registers::of(used.register())));
    let is_changed = changed.has(Register::RSP) || changed.has(Register::RBP);
    require(!(is_value || is_computed || is_changed), Rule::Pointers, "it uses rsp, rbp or rip")?;
    Ok(changed)
}

/// Gives the bytes that an instruction uses on the stack, counted from the stack pointer. Only the frame
/// can tell whether those are allowed.
pub fn check_memory(
    context: &Context<'_>,
    it: &Decoded,
    info: &InstructionInfo,
) -> Result<Option<Range<i64>>> {
    match info.used_memory() {
        [] => Ok(None),
        [access] if (1..=WIDEST).contains(&access.memory_size().size()) => {
            check_access(context, it, access)
        }
        _ => Err(Rule::Memory.broken("it has several accesses, or one of another size")),
    }
}

fn check_access(
    context: &Context<'_>,
    it: &Decoded,
    access: &UsedMemory,
) -> Result<Option<Range<i64>>> {
    if access.segment() == Register::GS {
        require(
            access.address_size() == CodeSize::Code32,
            Rule::Memory,
            "its address has 64 bits",
        )?;
        return Ok(None);
    }
    let (start, size) =
        (it.memory_displacement64().cast_signed(), access.memory_size().size() as i64);
    let (is_fixed, only_reads) = (it.memory_index() == Register::None, !writes(access.access()));
    match (it.memory_base(), it.target) {
        (Register::RSP, _) => {
            require(is_fixed, Rule::Frame, "it has an index").map(|()| Some(start..start + size))
        }
        (Register::RBP, _) => {
            let is_cell = start >= 0 && start + size <= context.own_state;
            let is_field = only_reads && size <= 8 && [STACK_LIMIT, MEMORY_LEN].contains(&start);
            require(
                is_fixed && (is_cell || is_field),
                Rule::State,
                format_args!("it is at {start}"),
            )
            .map(|()| None)
        }
        (Register::RIP, Some(place)) => {
            let is_constant = only_reads && context.image.constant(place, size as u64).is_some();
            require(is_constant, Rule::Constants, "it writes, or reads something else")
                .map(|()| None)
        }
        _ => Err(Rule::Memory.broken("it is not relative to gs")),
    }
}
