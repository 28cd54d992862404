//! Decodes instructions from a fixed list, and finds what their distances lead to.

use std::ops::Deref;

use iced_x86::{
    Code, ConditionCode, ConstantOffsets, CpuidFeature, Decoder, DecoderOptions, EncodingKind,
    FlowControl, Instruction, Mnemonic, OpKind, Register,
};

use crate::image::{Image, Place, Relocation};
use crate::rule::{Result, Rule, Violation, require};

const GS: u8 = 0x65;
const ADDRESS_SIZE: u8 = 0x67;

/// An instruction whose address is its offset in its function.
pub struct Decoded {
    instruction: Instruction,
    /// What a branch, or an operand that is relative to `rip`, leads to.
    pub target: Option<Place>,
    pub level: usize,
}

impl Deref for Decoded {
    type Target = Instruction;

    fn deref(&self) -> &Instruction {
        &self.instruction
    }
}

impl Decoded {
    /// Says that a violation is this instruction's.
    pub fn blame(&self, violation: Violation) -> Violation {
        violation.within(format_args!("at {:#x} ({:?})", self.ip(), self.code()))
    }
}

/// The instructions that fill exactly these bytes.
pub fn all(image: &Image<'_>, start: Place, len: i64) -> Result<Vec<Decoded>> {
    let section = &image.sections[start.section];
    let bytes = &section.bytes[start.offset as usize..][..len as usize];
    let mut relocations = section.relocations_in(start.offset, start.offset + len);
    let (mut decoder, mut all) = (Decoder::new(64, bytes, DecoderOptions::NONE), Vec::new());
    while decoder.can_decode() {
        let mut it = Decoded { instruction: decoder.decode(), target: None, level: 0 };
        it.level = level(&it).map_err(|violation| it.blame(violation))?;
        let (from, to) = (it.ip() as usize, it.next_ip() as usize);
        check_prefixes(&it, &bytes[from..to]).map_err(|violation| it.blame(violation))?;
        let count = relocations.iter().take_while(|(at, _)| *at < start.offset + to as i64).count();
        let (own, fields) = (&relocations[..count], decoder.get_constant_offsets(&it));
        it.target = target(&it, start, &fields, own).map_err(|violation| it.blame(violation))?;
        relocations = &relocations[count..];
        all.push(it);
    }
    Ok(all)
}

/// The least level that has an instruction, if it is allowed at all.
fn level(it: &Instruction) -> Result<usize> {
    use CpuidFeature::*;
    let mut level = 0;
    for feature in it.cpuid_features() {
        match feature {
            INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | MULTIBYTENOP
            | POPCNT => {}
            SSE | SSE2 | SSE3 | SSSE3 | SSE4_1 | SSE4_2 => {}
            // An older CPU takes it for `bsf`, which uses the same operands.
            BMI1 if it.mnemonic() == Mnemonic::Tzcnt => {}
            AVX | AVX2 | BMI1 | BMI2 | F16C | FMA | LZCNT | MOVBE => level = 1,
            _ => return Err(Rule::Instructions.broken(format_args!("it needs {feature:?}"))),
        }
    }
    let mut has_vector = false;
    for operand in 0..it.op_count() {
        use OpKind::*;
        let register = it.op_register(operand);
        let is_plain = match it.op_kind(operand) {
            Register if register.is_xmm() || register.is_ymm() => {
                has_vector = true;
                true
            }
            Register => register.is_gpr(),
            Memory => !it.is_vsib(),
            NearBranch64 | Immediate8 | Immediate16 | Immediate32 | Immediate64 => true,
            Immediate8to16 | Immediate8to32 | Immediate8to64 | Immediate32to64 => true,
            _ => false,
        };
        require(is_plain, Rule::Instructions, "it has an operand of another kind")?;
    }
    // With these features and operands, an instruction on vectors only computes, loads and stores.
    let is_known = matches!(it.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
        && (has_vector || is_listed(it));
    require(is_known, Rule::Instructions, "it is not on the list").map(|()| level)
}

fn is_listed(it: &Instruction) -> bool {
    use Mnemonic::*;
    match it.mnemonic() {
        Mov | Movzx | Movsx | Movsxd | Movbe | Lea | Nop | Vzeroupper => true,
        Add | Adc | Sub | Sbb | Inc | Dec | Neg | Cmp | Mul | Imul | Mulx | Div | Idiv => true,
        And | Andn | Or | Xor | Not | Test | Cbw | Cwde | Cdqe | Cwd | Cdq | Cqo => true,
        Shl | Shr | Sar | Shlx | Shrx | Sarx | Shld | Shrd | Rol | Ror | Rorx | Bswap => true,
        Bsf | Bsr | Lzcnt | Tzcnt | Popcnt | Bextr | Blsi | Blsmsk | Blsr | Bzhi | Pdep | Pext => {
            true
        }
        // With an operand in memory, these name no vector.
        Cvttss2si | Cvttsd2si | Vcvttss2si | Vcvttsd2si => true,
        // A bit's number in a register reaches far beyond a memory operand.
        Bt | Btc | Btr | Bts => {
            it.op0_kind() == OpKind::Register || it.op1_kind() != OpKind::Register
        }
        // With memory it takes a lock, which the kernel may answer with a signal.
        Xchg => it.op0_kind() == OpKind::Register,
        Push | Pop => matches!(it.code(), Code::Push_r64 | Code::Pop_r64),
        Call | Jmp | Ret => matches!(
            it.code(),
            Code::Call_rel32_64
                | Code::Call_rm64
                | Code::Jmp_rel8_64
                | Code::Jmp_rel32_64
                | Code::Jmp_rm64
                | Code::Retnq
        ),
        // What is left with a condition and no branch is `setcc` and `cmovcc`.
        _ if it.flow_control() == FlowControl::Next => it.condition_code() != ConditionCode::None,
        _ => it.is_jcc_short_or_near(),
    }
}

/// CPUs disagree on prefixes that are repeated or have no use, so only padding may have those.
fn check_prefixes(it: &Instruction, bytes: &[u8]) -> Result<()> {
    let is_rex = |byte: &u8| (0x40..=0x4f).contains(byte);
    let is_prefix = |byte: &&u8| {
        is_rex(byte) || matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3)
    };
    let prefixes = &bytes[..bytes.iter().take_while(is_prefix).count()];
    let legacy = prefixes.split_last().filter(|(last, _)| is_rex(last)).map_or(prefixes, |it| it.1);
    let is_useful = |(at, byte): (usize, &u8)| {
        matches!(*byte, GS | ADDRESS_SIZE | 0x66 | 0xf2 | 0xf3) && !legacy[..at].contains(byte)
    };
    let is_plain = match it.flow_control() {
        _ if it.has_lock_prefix() || it.has_rep_prefix() || it.has_repne_prefix() => false,
        _ if it.mnemonic() == Mnemonic::Nop => true,
        FlowControl::Next => {
            legacy.iter().enumerate().all(is_useful)
                && !(legacy.contains(&0xf2) && legacy.contains(&0xf3))
        }
        _ => legacy.is_empty(),
    };
    require(is_plain, Rule::Instructions, "it has a needless prefix")
}

/// What an instruction's distance leads to. The linker may change that field of it, and no other.
fn target(
    it: &Instruction,
    function: Place,
    fields: &ConstantOffsets,
    relocations: &[(i64, Relocation)],
) -> Result<Option<Place>> {
    let (to, field, size) = if it.op0_kind() == OpKind::NearBranch64 {
        (it.near_branch64(), fields.immediate_offset(), fields.immediate_size())
    } else if it.memory_base() == Register::RIP {
        (it.memory_displacement64(), fields.displacement_offset(), fields.displacement_size())
    } else {
        return require(relocations.is_empty(), Rule::Relocations, "the instruction has none")
            .map(|()| None);
    };
    match relocations {
        [] => Ok(Some(function.plus(to.cast_signed()))),
        // The CPU counts from the instruction's end, and the linker from the field's start.
        [(at, Relocation::Distance(place))]
            if size == 4 && *at == function.offset + it.ip() as i64 + field as i64 =>
        {
            Ok(Some(place.plus((it.len() - field) as i64)))
        }
        _ => Err(Rule::Relocations.broken("it is another part of the instruction")),
    }
}
