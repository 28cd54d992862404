//! Follows the frame along every path through a function.
//!
//! Each step must have the same frame by whichever path it is reached, so each is visited once.
//!
//! ```text
//! | return address | saved registers | the function's own bytes | red zone |
//!                  ^ depth 0                                    ^ rsp
//! ```

use iced_x86::Register::{self, R12, R13, R14, R15, RBX};

use super::steps::{Choice, Effect, Step, Target};
use crate::contract::MAX_FRAME;
use crate::image::Place;
use crate::program::Needs;
use crate::rule::{Result, Rule, require};
use crate::unwind::Function;

const WORD: i64 = 8;
/// No signal handler overwrites so many bytes below the stack pointer.
const RED_ZONE: i64 = 128;
/// The registers that a C function keeps, but for `rbp`, which never changes.
const KEPT: [Register; 5] = [RBX, R12, R13, R14, R15];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Frame {
    /// How far the stack pointer is below the return address.
    depth: i64,
    /// The registers whose first values have been pushed, in that order.
    saved: [Option<Register>; KEPT.len()],
    /// A register that still holds what a step has chosen, and that step's position.
    chosen: Option<(Register, usize)>,
}

struct Walk<'a> {
    function: &'a Function,
    steps: &'a [Step<'a>],
    needs: &'a mut Needs,
    /// The frame at each step that has been reached.
    frames: Vec<Option<Frame>>,
    pending: Vec<(usize, Frame)>,
}

pub fn follow(function: &Function, steps: &[Step<'_>], needs: &mut Needs) -> Result<()> {
    let mut walk =
        Walk { function, steps, needs, frames: vec![None; steps.len()], pending: Vec::new() };
    walk.reach(0, Frame::default())?;
    while let Some((position, frame)) = walk.pending.pop() {
        walk.take(position, frame).map_err(|violation| steps[position].code[0].blame(violation))?;
    }
    Ok(())
}

impl Frame {
    /// The depth at which the function's own bytes start.
    fn saved_bytes(&self) -> i64 {
        self.saved.iter().flatten().count() as i64 * WORD
    }

    fn push(&mut self, register: Register) {
        if self.depth == self.saved_bytes()
            && KEPT.contains(&register)
            && !self.saved.contains(&Some(register))
        {
            self.saved[(self.depth / WORD) as usize] = Some(register);
        }
        self.depth += WORD;
    }

    fn pop(&mut self, register: Register) -> Result<()> {
        if self.depth > 0 && self.depth == self.saved_bytes() {
            let last = self.saved[(self.depth / WORD) as usize - 1].take();
            require(last == Some(register), Rule::SavedRegisters, "it is put back into another")?;
        }
        self.depth -= WORD;
        Ok(())
    }

    /// With the return address on top, every register has its first value.
    fn leave(&self) -> Result<()> {
        require(self.depth == 0, Rule::Stack, "the function ends with a frame")
    }
}

impl Walk<'_> {
    fn reach(&mut self, position: usize, frame: Frame) -> Result<()> {
        let known = self
            .frames
            .get_mut(position)
            .ok_or_else(|| Rule::Control.broken("it runs past the function's end"))?;
        match known.replace(frame) {
            None => self.pending.push((position, frame)),
            Some(other) => {
                require(other.chosen == frame.chosen, Rule::Control, "a path joins a checked one")?;
                require(other == frame, Rule::Stack, "paths meet with different frames")?;
            }
        }
        Ok(())
    }

    /// The offset of a place in this function.
    fn own(&self, place: Place) -> Option<u64> {
        let (start, end) = (self.function.start, self.function.start.plus(self.function.len));
        (start..end).contains(&place).then(|| (place.offset - start.offset) as u64)
    }

    fn reach_offset(&mut self, offset: u64, frame: Frame) -> Result<()> {
        let position = self.steps.binary_search_by_key(&offset, |step| step.code[0].ip());
        self.reach(
            position
                .map_err(|_| Rule::Control.broken("it goes into an instruction or a sequence"))?,
            frame,
        )
    }

    /// Checks one step, and reaches those that can follow it.
    fn take(&mut self, position: usize, mut frame: Frame) -> Result<()> {
        let step = &self.steps[position];
        let (start, end) =
            (step.code[0].ip() as i64, step.code[step.code.len() - 1].next_ip() as i64);
        let is_described = self.function.cfa(start, end) == Some((frame.depth + WORD) as u64);
        require(
            is_described,
            Rule::Unwinding,
            format_args!("the frame has {} bytes", frame.depth),
        )?;
        let is_lost = |it: Register| step.changes.has(it) && !frame.saved.contains(&Some(it));
        require(
            !KEPT.into_iter().any(is_lost),
            Rule::SavedRegisters,
            "it changes before it is saved",
        )?;
        frame.chosen = frame.chosen.filter(|(register, _)| !step.changes.has(*register));

        match &step.effect {
            Effect::Plain(None) => {}
            Effect::Plain(Some(bytes)) => {
                let fits =
                    -RED_ZONE <= bytes.start && bytes.end <= frame.depth - frame.saved_bytes();
                require(fits, Rule::Frame, format_args!("it is at {}", bytes.start))?;
            }
            Effect::Push(register) => frame.push(*register),
            Effect::Pop(register) => frame.pop(*register)?,
            Effect::Lower(bytes) => frame.depth += bytes,
            Effect::Choose(register, _) => frame.chosen = Some((*register, position)),
            Effect::Call(to) => {
                require(frame.depth % 16 == WORD, Rule::Stack, "it is not aligned at a call")?;
                self.leave_for(to, frame.chosen.take())?;
            }
            Effect::Jump { to, is_conditional } => {
                let chosen = frame.chosen.take();
                self.jump(to, chosen, frame)?;
                if !is_conditional {
                    return Ok(());
                }
            }
            Effect::Return => return frame.leave(),
            Effect::Stop => return Ok(()),
        }
        let fits =
            (frame.saved_bytes()..=MAX_FRAME + KEPT.len() as i64 * WORD).contains(&frame.depth);
        require(fits, Rule::Stack, format_args!("the frame would have {} bytes", frame.depth))?;
        self.reach(position + 1, frame)
    }

    /// What a register is known to hold.
    fn choice(&self, register: Register, chosen: Option<(Register, usize)>) -> Option<&Choice> {
        match &self.steps[chosen.filter(|it| it.0 == register)?.1].effect {
            Effect::Choose(_, choice) => Some(choice),
            _ => None,
        }
    }

    fn jump(&mut self, to: &Target, chosen: Option<(Register, usize)>, frame: Frame) -> Result<()> {
        if let Target::Place(place) = to
            && let Some(offset) = self.own(*place)
        {
            return self.reach_offset(offset, frame);
        }
        if let Target::Register(register) = to
            && let Some(Choice::Places(places)) = self.choice(*register, chosen)
        {
            let offsets = places.iter().map(|place| self.own(*place)).collect::<Option<Vec<_>>>();
            let offsets =
                offsets.ok_or_else(|| Rule::Tables.broken("an entry lies outside the function"))?;
            return offsets.into_iter().try_for_each(|offset| self.reach_offset(offset, frame));
        }
        self.leave_for(to, chosen).and_then(|()| frame.leave())
    }

    /// Checks a target that must be a function.
    fn leave_for(&mut self, to: &Target, chosen: Option<(Register, usize)>) -> Result<()> {
        match to {
            Target::Place(place) => self.needs.callees.push(*place),
            Target::Register(register) => {
                let is_chosen = matches!(self.choice(*register, chosen), Some(Choice::Function));
                require(is_chosen, Rule::Control, "the address is from an unchecked register")?;
            }
            Target::Runtime => {}
        }
        Ok(())
    }
}
