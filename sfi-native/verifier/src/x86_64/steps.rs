//! Says what each instruction does to the frame and to the flow of control.

use std::ops::Range;

use iced_x86::{Code, FlowControl, InstructionInfoFactory, Mnemonic, OpKind, Register};

use super::decode::Decoded;
use super::operands::{self, Registers, is_pointer};
use super::sequences;
use crate::contract::{STOP, TO_GUEST, TO_HOST};
use crate::image::Place;
use crate::program::{Context, Needs};
use crate::rule::{Result, Rule, require};

/// An instruction or a fixed sequence. Control can arrive only at its start.
pub struct Step<'a> {
    pub code: &'a [Decoded],
    pub effect: Effect,
    /// The registers that it may change, other than the stack pointer.
    pub changes: Registers,
}

pub enum Effect {
    /// It goes on to the next step, and may use these bytes from the stack pointer.
    Plain(Option<Range<i64>>),
    Push(Register),
    Pop(Register),
    /// It lowers the stack pointer by so many bytes.
    Lower(i64),
    /// It leaves a checked address in a register.
    Choose(Register, Choice),
    Jump {
        to: Target,
        is_conditional: bool,
    },
    Call(Target),
    Return,
    /// It calls the runtime's routine that ends the guest's call.
    Stop,
}

pub enum Choice {
    /// The start of some function.
    Function,
    /// One of these, which the function's frames must show to be its own steps.
    Places(Vec<Place>),
}

pub enum Target {
    Place(Place),
    /// What a step has chosen.
    Register(Register),
    /// Code that the runtime vouches for.
    Runtime,
}

pub fn of<'a>(
    context: &Context<'_>,
    code: &'a [Decoded],
    needs: &mut Needs,
) -> Result<Vec<Step<'a>>> {
    let (mut steps, mut factory) =
        (Vec::from_iter(sequences::stack_check(code)), InstructionInfoFactory::new());
    let (checks_stack, mut rest) = (!steps.is_empty(), code);
    if let [check] = &steps[..] {
        // A failed check leaves for a function, which checks again if it makes calls.
        needs.callees.extend(check.code[1].target);
        rest = &code[check.code.len()..];
    }
    while let [first, ..] = rest {
        let step = match sequences::choice(context.image, rest, needs).transpose() {
            Some(step) => step,
            None => single(context, rest, &mut factory),
        };
        let step = step.map_err(|violation| first.blame(violation))?;
        if matches!(step.effect, Effect::Call(_)) && !checks_stack {
            return Err(first.blame(Rule::StackCheck.broken("it does not start with the check")));
        }
        rest = &rest[step.code.len()..];
        steps.push(step);
    }
    Ok(steps)
}

fn single<'a>(
    context: &Context<'_>,
    code: &'a [Decoded],
    factory: &mut InstructionInfoFactory,
) -> Result<Step<'a>> {
    let (it, mut changes) = (&code[0], Registers::default());
    let on_stack_pointer = it.op0_kind() == OpKind::Register && it.op0_register() == Register::RSP;
    let effect = match it.code() {
        _ if it.flow_control() != FlowControl::Next => transfer(it)?,
        _ if it.mnemonic() == Mnemonic::Nop => Effect::Plain(None),
        Code::Push_r64 | Code::Pop_r64 => {
            require(!is_pointer(it.op0_register()), Rule::Pointers, "it uses rsp or rbp")?;
            match it.code() {
                Code::Push_r64 => Effect::Push(it.op0_register()),
                _ => {
                    changes = Registers::of(it.op0_register());
                    Effect::Pop(it.op0_register())
                }
            }
        }
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 if on_stack_pointer => {
            Effect::Lower(it.immediate(1).cast_signed())
        }
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 if on_stack_pointer => {
            Effect::Lower(-it.immediate(1).cast_signed())
        }
        Code::Lea_r64_m
            if on_stack_pointer
                && it.memory_base() == Register::RSP
                && it.memory_index() == Register::None =>
        {
            Effect::Lower(-it.memory_displacement64().cast_signed())
        }
        Code::Lea_r64_m if it.target.is_some() => {
            return Err(Rule::Tables.broken("an address is taken outside the fixed sequences"));
        }
        _ => {
            let info = factory.info(it);
            changes = operands::check_registers(it, info)?;
            Effect::Plain(operands::check_memory(context, it, info)?)
        }
    };
    Ok(Step { code: &code[..1], effect, changes })
}

fn transfer(it: &Decoded) -> Result<Effect> {
    let is_call = it.mnemonic() == Mnemonic::Call;
    let to = match (it.op0_kind(), it.target, field(it)) {
        _ if it.code() == Code::Retnq => return Ok(Effect::Return),
        (OpKind::NearBranch64, Some(place), _) => Target::Place(place),
        (OpKind::Register, ..) => Target::Register(it.op0_register()),
        (OpKind::Memory, _, Some(STOP)) if is_call => return Ok(Effect::Stop),
        (OpKind::Memory, _, Some(at))
            if TO_GUEST.contains(&at) || is_call && TO_HOST.contains(&at) =>
        {
            Target::Runtime
        }
        _ => return Err(Rule::Control.broken("the address is from memory")),
    };
    let is_conditional = it.flow_control() == FlowControl::ConditionalBranch;
    Ok(if is_call { Effect::Call(to) } else { Effect::Jump { to, is_conditional } })
}

/// The offset in the state that a memory operand names.
pub fn field(it: &Decoded) -> Option<i64> {
    let parts = (it.segment_prefix(), it.memory_base(), it.memory_index());
    (parts == (Register::None, Register::RBP, Register::None))
        .then(|| it.memory_displacement64().cast_signed())
}
